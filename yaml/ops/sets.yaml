# Distinct elements.

- op : unique
  args : (Tensor x, bool return_index=false, bool return_inverse=false, bool return_counts=false,
          int[] axis={}, DataType dtype=DataType::INT64, bool is_sorted=true)
  output : Tensor(out), Tensor(indices), Tensor(inverse), Tensor(counts)
  infer_meta :
    func : UniqueInferMeta
  kernel :
    func : unique
    data_type : x
  extras : use_onednn
  tags : data_dependent_shape, exact
  dtypes : bool, integers, floats
  doc : >
    The distinct elements of x, or its distinct slices along the one axis, in ascending order, or
    without is_sorted in the order in which they first occur. All NaNs are one value, the largest.
    indices has where each first occurs, inverse the place in out of each one of x, and counts how
    often each occurs. They have dtype, int32 or int64, and are empty unless asked for.
