# Reductions.

- op : sum
  args : (Tensor x, IntArray axis={}, DataType dtype=DataType::UNDEFINED, bool keepdim=false)
  output : Tensor(out)
  infer_meta :
    func : SumInferMeta
  kernel :
    func : sum
  backward : sum_grad
  extras : use_onednn, onednn_data_type
  dtypes : floats, integers, bool
  doc : >
    The sum over axis, or over all axes if it is empty. With dtype, x is first cast to it. Without,
    integers and bools are summed as int64. keepdim leaves the reduced axes in the result, with size
    1.

- op : mean
  args : (Tensor x, IntArray axis={}, bool keepdim=false)
  output : Tensor(out)
  infer_meta :
    func : MeanInferMeta
  kernel :
    func : mean
  backward : mean_grad
  extras : use_onednn
  dtypes : floats, int32, int64
  doc : >
    The mean over axis, or over all axes if it is empty. The mean of nothing is NaN. That of
    integers is rounded towards zero, and is an error for nothing.

- op : max
  args : (Tensor x, IntArray axis={}, bool keepdim=false)
  output : Tensor(out)
  infer_meta :
    func : ExtremeInferMeta
  kernel :
    func : max
  backward : max_grad
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    The largest value over axis, or over all axes if it is empty. NaN wins. A reduced axis of size 0
    is an error.

- op : min
  args : (Tensor x, IntArray axis={}, bool keepdim=false)
  output : Tensor(out)
  infer_meta :
    func : ExtremeInferMeta
  kernel :
    func : min
  backward : min_grad
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    The smallest value over axis, or over all axes if it is empty. NaN wins. A reduced axis of size
    0 is an error.

- op : prod
  args : (Tensor x, IntArray axis={}, bool keepdim=false, bool reduce_all=false)
  output : Tensor(out)
  infer_meta :
    func : ProdInferMeta
  kernel :
    func : prod
  backward : prod_grad
  extras : use_onednn
  dtypes : floats, int32, int64
  doc : >
    The product over axis, or over all axes if it is empty or reduce_all is set. Integers keep their
    dtype and wrap around.

- op : logsumexp
  args : (Tensor x, int[] axis={0}, bool keepdim=false, bool reduce_all=false)
  output : Tensor(out)
  infer_meta :
    func : LogsumexpInferMeta
  kernel :
    func : logsumexp
  backward : logsumexp_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    log(sum(exp(x))) over axis, without overflow; over all axes if axis is empty or reduce_all is
    set.

- op : all
  args : (Tensor x, int64_t[] axis={}, bool keepdim=false)
  output : Tensor(out)
  infer_meta :
    func : TruthInferMeta
  kernel :
    func : all
  extras : use_onednn
  dtypes : floats, int32, int64, bool
  doc : >
    Whether every element over axis is not zero; over all axes if axis is empty.

- op : any
  args : (Tensor x, int64_t[] axis={}, bool keepdim=false)
  output : Tensor(out)
  infer_meta :
    func : TruthInferMeta
  kernel :
    func : any
  extras : use_onednn
  dtypes : floats, int32, int64, bool
  doc : >
    Whether some element over axis is not zero; over all axes if axis is empty.
