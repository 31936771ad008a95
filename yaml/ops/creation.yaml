# Operators that make a tensor without reading one.

- op : full
  args : (IntArray shape, Scalar value, DataType dtype=DataType::FLOAT32, Place place={})
  output : Tensor(out)
  infer_meta :
    func : FullInferMeta
    param : [shape, value, dtype]
  kernel :
    func : full
    param : [shape, value, dtype]
    data_type : dtype
    backend : place
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    A tensor filled with value. An integer dtype truncates a fraction, and refuses a value that it
    cannot hold.

- op : full_like
  args : (Tensor x, Scalar value, DataType dtype=DataType::UNDEFINED, Place place={})
  output : Tensor(out)
  infer_meta :
    func : FullLikeInferMeta
    param : [x, value, dtype]
  kernel :
    func : full_like
    param : [x, value, dtype]
    data_type : x
    backend : place > x
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    full with the shape of x and, unless dtype is given, its dtype.

- op : arange
  args : (Scalar start, Scalar end, Scalar step=1, DataType dtype=DataType::FLOAT64)
  output : Tensor(out)
  infer_meta :
    func : ArangeInferMeta
  kernel :
    func : arange
    data_type : dtype
  extras : use_onednn
  dtypes : floats, integers
  doc : >
    start, start + step, and so on, short of end. The values are exact if all three are integers and
    are computed in float64 otherwise, and are then converted to dtype.

- op : shape
  args : (Tensor input)
  output : Tensor(out)
  infer_meta :
    func : ShapeInferMeta
  kernel :
    func : shape
  no_need_buffer : input
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The shape of input, as int32.
