# Operators on the bits of elements.

- op : bitcast
  args : (Tensor x, DataType dtype)
  output : Tensor(out)
  infer_meta :
    func : BitcastInferMeta
  kernel :
    func : bitcast
    data_type : x
  extras : use_onednn
  tags : exact
  dtypes : bool, integers, floats
  doc : >
    A copy of the bits of x as another dtype of the same width, which is not bool.
