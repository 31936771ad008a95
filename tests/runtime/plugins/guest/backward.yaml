- backward_op : gated_grad
  forward : gated (Tensor x) -> Tensor(out)
  args : (Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta : {func : UnchangedInferMeta}
  kernel : {func : gated_grad}
  extras : gate, gain
  doc : The gradient of gated.
