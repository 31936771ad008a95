# Gradients of searches, sorts and running totals along one axis.

- backward_op : cumsum_grad
  forward : cumsum (Tensor x, Scalar axis, bool flatten, bool exclusive, bool reverse) ->
            Tensor(out)
  args : (Tensor x, Tensor out_grad, Scalar axis=-1, bool flatten=false, bool exclusive=false,
         bool reverse=false)
  output : Tensor(x_grad)
  infer_meta :
    func : CumsumGradInferMeta
  kernel :
    func : cumsum_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of cumsum.

- backward_op : cumprod_grad
  forward : cumprod (Tensor x, int dim, bool exclusive, bool reverse) -> Tensor(out)
  args : (Tensor x, Tensor out, Tensor out_grad, int dim=-1, bool exclusive=false,
         bool reverse=false)
  output : Tensor(x_grad)
  infer_meta :
    func : CumprodGradInferMeta
  kernel :
    func : cumprod_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of cumprod. It divides by nothing, so x may hold zeros.

- backward_op : topk_grad
  forward : topk (Tensor x, Scalar(int) k, int axis, bool largest, bool sorted) -> Tensor(out),
            Tensor(indices)
  args : (Tensor x, Tensor indices, Tensor out_grad, Scalar k=1, int axis=-1, bool largest=true,
         bool sorted=true)
  output : Tensor(x_grad)
  infer_meta :
    func : TopkGradInferMeta
  kernel :
    func : topk_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of topk.

- backward_op : argsort_grad
  forward : argsort (Tensor x, int axis, bool descending, bool stable) -> Tensor(out),
            Tensor(indices)
  args : (Tensor indices, Tensor x, Tensor out_grad, int axis=-1, bool descending=false,
         bool stable=false)
  output : Tensor(x_grad)
  infer_meta :
    func : ArgsortGradInferMeta
  kernel :
    func : argsort_grad
    data_type : out_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of argsort.
