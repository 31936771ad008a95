# One entry for each part of Paddle's dialect. kernels.cc is written as Paddle's sources are.

- op : positives
  args : (Tensor x, Tensor floor, bool with_count=false)
  output : Tensor(out), Tensor(count)
  infer_meta :
    func : PositivesInferMeta
  kernel :
    func : positives {dense, dense -> dense, dense},
           positives_sr {selected_rows, dense -> selected_rows, dense}
    data_type : x
  optional : floor, count
  tags : data_dependent_shape

- op : misshapen
  args : (Tensor x, int rows, int columns, bool resizes=true)
  output : Tensor(out)
  infer_meta :
    func : MisshapenInferMeta
    param : [x, 2, DataType::FLOAT32]
  kernel :
    func : misshapen
  tags : data_dependent_shape

- op : bump_all_
  args : (Tensor[] x, Tensor[] spare, float step=1.0f/8)
  output : Tensor[](out){x.size()}, Tensor[](spare_out){x.size()}
  infer_meta :
    func : BumpAllInferMeta
  kernel :
    func : bump_all
  optional : spare, spare_out
  inplace : (x -> out), (spare -> spare_out)

- op : rows_of
  args : (Tensor x, int axis=0)
  output : Tensor[](out){x.dims()[axis]}
  infer_meta :
    func : RowsOfInferMeta
  kernel :
    func : rows_of

- op : reversed_copy
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : SameInferMeta
  kernel :
    func : reversed_copy
  inplace : (x -> out)
  backward : reversed_copy_grad

- op : reverse_into_
  args : (Tensor output, Tensor x)
  output : Tensor(out)
  infer_meta :
    func : SameInferMeta
    param : [x]
  kernel :
    func : reversed_copy
    param : [x]
  inplace : (output -> out)

- op : sevens
  args : (IntArray shape, DataType dtype=DataType::FLOAT32, Place place=CPUPlace())
  output : Tensor(out)
  invoke : full(shape, 7, dtype, place)

- op : sevens_square
  args : (DataType dtype=DataType::INT32)
  output : Tensor(out)
  invoke : sevens({2, 2}, dtype)

- op : count_up
  args : (Tensor like, Scalar[] values, DataType dtype=DataType::UNDEFINED, Place place={})
  output : Tensor(out)
  infer_meta :
    func : CountUpInferMeta
    param : [like, values, dtype]
  kernel :
    func : count_up
    param : [values]
    data_type : dtype > like
    backend : place > like
