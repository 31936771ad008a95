- op : fused_add_rms_norm
  args : (Tensor x, Tensor residual, Tensor weight, float epsilon=1e-6)
  output : Tensor(out), Tensor(residual_out)
  infer_meta :
    func : FusedAddRmsNormInferMeta
  kernel :
    func : fused_add_rms_norm
  backward : fused_add_rms_norm_grad
  extras : weight_offset
  doc : residual_out = x + residual, and out is its RMS norm along the last axis.
