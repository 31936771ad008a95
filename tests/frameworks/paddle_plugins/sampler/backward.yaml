- backward_op : affine_grad
  forward : affine (Tensor x, Tensor scale, Tensor bias) -> Tensor(out), Tensor(scaled), Tensor(count)
  args : (Tensor x, Tensor scale, Tensor bias, Tensor count, Tensor out_grad, Tensor scaled_grad)
  output : Tensor(x_grad), Tensor(scale_grad), Tensor(bias_grad)
  infer_meta :
    func : AffineGradInferMeta
    param : [x, scale, bias]
  kernel :
    func : affine_grad
  optional : bias

- backward_op : pieces_grad
  forward : pieces (Tensor[] x, Tensor[] more, int copies) -> Tensor[](out)
  args : (Tensor[] x, Tensor[] out_grad, int copies)
  output : Tensor[](x_grad){x.size()}
  infer_meta :
    func : PiecesGradInferMeta
    param : [x]
  kernel :
    func : pieces_grad

- backward_op : bump_grad
  forward : bump (Tensor x, float step) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : bump_grad
