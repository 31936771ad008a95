- backward_op : fused_add_rms_norm_grad
  forward : fused_add_rms_norm (Tensor x, Tensor residual, Tensor weight, float epsilon) -> Tensor(out), Tensor(residual_out)
  args : (Tensor weight, Tensor residual_out, Tensor out_grad, Tensor residual_out_grad, float epsilon=1e-6)
  output : Tensor(x_grad), Tensor(residual_grad), Tensor(weight_grad)
  infer_meta :
    func : FusedAddRmsNormGradInferMeta
    param : [weight, residual_out]
  kernel :
    func : fused_add_rms_norm_grad
  extras : weight_offset
