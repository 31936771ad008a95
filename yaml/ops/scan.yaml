# Searches, sorts and running totals along one axis.

- op : argmax
  args : (Tensor x, Scalar(int64_t) axis=-1, bool keepdims=false, bool flatten=false,
         DataType dtype=DataType::INT64)
  output : Tensor(out)
  infer_meta :
    func : ArgExtremeInferMeta
  kernel :
    func : argmax
    data_type : x
  extras : use_onednn
  tags : exact, index_output
  dtypes : floats, uint8, int8, int32, int64
  doc : >
    The index of the first largest element along axis, or with flatten in all of x. NaN wins. dtype
    is int32 or int64.

- op : argmin
  args : (Tensor x, Scalar(int64_t) axis=-1, bool keepdims=false, bool flatten=false,
         DataType dtype=DataType::INT64)
  output : Tensor(out)
  infer_meta :
    func : ArgExtremeInferMeta
  kernel :
    func : argmin
    data_type : x
  extras : use_onednn
  tags : exact, index_output
  dtypes : floats, uint8, int8, int32, int64
  doc : >
    The index of the first smallest element along axis, or with flatten in all of x. NaN wins. dtype
    is int32 or int64.

- op : cumsum
  args : (Tensor x, Scalar axis=-1, bool flatten=false, bool exclusive=false, bool reverse=false)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : CumsumInferMeta
  kernel :
    func : cumsum
  backward : cumsum_grad
  extras : use_onednn
  dtypes : floats, int32, int64
  doc : >
    Running sums along axis, or with flatten along the flattened x. exclusive leaves each element
    out of its own sum, and reverse starts from the end. Integers keep their dtype and wrap around.

- op : logcumsumexp
  args : (Tensor x, int axis=-1, bool flatten=false, bool exclusive=false, bool reverse=false)
  output : Tensor(out)
  infer_meta :
    func : LogcumsumexpInferMeta
  kernel :
    func : logcumsumexp
  extras : use_onednn
  dtypes : floats
  doc : >
    log(cumsum(exp(x))), without overflow. The attributes are those of cumsum.

- op : cumprod
  args : (Tensor x, int dim=-1, bool exclusive=false, bool reverse=false)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : CumprodInferMeta
  kernel :
    func : cumprod
  backward : cumprod_grad
  extras : use_onednn
  dtypes : floats, int32, int64
  doc : >
    Running products along dim. exclusive and reverse are as in cumsum.

- op : topk
  args : (Tensor x, Scalar(int) k=1, int axis=-1, bool largest=true, bool sorted=true)
  output : Tensor(out), Tensor(indices)
  infer_meta :
    func : TopkInferMeta
  kernel :
    func : topk
  backward : topk_grad
  extras : use_onednn
  tags : exact, index_output
  dtypes : floats, integers
  doc : >
    The k largest or smallest elements along axis, and their int64 indices. They come in order
    whatever sorted says, the lower index first among equals. NaN counts as the largest.

- op : argsort
  args : (Tensor x, int axis=-1, bool descending=false, bool stable=false)
  output : Tensor(out), Tensor(indices)
  infer_meta :
    func : ArgsortInferMeta
  kernel :
    func : argsort
  backward : argsort_grad
  extras : use_onednn
  tags : exact, index_output
  dtypes : floats, integers
  doc : >
    x sorted along axis, and the int64 indices that sort it. Equal elements keep their order
    whatever stable says. NaN counts as the largest.
