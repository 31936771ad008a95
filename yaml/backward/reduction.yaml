# Gradients of reductions.

- backward_op : sum_grad
  forward : sum (Tensor x, IntArray axis, DataType dtype, bool keepdim) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, IntArray axis={}, bool keepdim=false, bool reduce_all=false)
  output : Tensor(x_grad)
  infer_meta :
    func : SumGradInferMeta
  kernel :
    func : sum_grad
    data_type : out_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of sum.

- backward_op : mean_grad
  forward : mean (Tensor x, IntArray axis, bool keepdim) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, IntArray axis={}, bool keepdim=false, bool reduce_all=false)
  output : Tensor(x_grad)
  infer_meta :
    func : MeanGradInferMeta
  kernel :
    func : mean_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of mean.

- backward_op : max_grad
  forward : max (Tensor x, IntArray axis, bool keepdim) -> Tensor(out)
  args : (Tensor x, Tensor out, Tensor out_grad, IntArray axis={}, bool keepdim=false,
         bool reduce_all=false)
  output : Tensor(x_grad)
  infer_meta :
    func : ReduceGradInferMeta
  kernel :
    func : max_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of max. The elements that equal the result share its gradient equally.

- backward_op : min_grad
  forward : min (Tensor x, IntArray axis, bool keepdim) -> Tensor(out)
  args : (Tensor x, Tensor out, Tensor out_grad, IntArray axis={}, bool keepdim=false,
         bool reduce_all=false)
  output : Tensor(x_grad)
  infer_meta :
    func : ReduceGradInferMeta
  kernel :
    func : min_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of min. The elements that equal the result share its gradient equally.

- backward_op : prod_grad
  forward : prod (Tensor x, IntArray axis, bool keepdim, bool reduce_all) -> Tensor(out)
  args : (Tensor x, Tensor out, Tensor out_grad, IntArray axis={}, bool keepdim=false,
         bool reduce_all=false)
  output : Tensor(x_grad)
  infer_meta :
    func : ReduceGradInferMeta
  kernel :
    func : prod_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of prod. It divides by nothing, so x may hold zeros.

- backward_op : logsumexp_grad
  forward : logsumexp (Tensor x, int[] axis, bool keepdim, bool reduce_all) -> Tensor(out)
  args : (Tensor x, Tensor out, Tensor out_grad, int[] axis={0}, bool keepdim=false,
         bool reduce_all=false)
  output : Tensor(x_grad)
  infer_meta :
    func : LogsumexpGradInferMeta
  kernel :
    func : logsumexp_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of logsumexp.
