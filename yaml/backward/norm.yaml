# Gradients of normalisations other than batch_norm.

- backward_op : layer_norm_grad
  forward : layer_norm (Tensor x, Tensor scale, Tensor bias, double epsilon, int begin_norm_axis) ->
            Tensor(out), Tensor(mean), Tensor(variance)
  args : (Tensor x, Tensor scale, Tensor bias, Tensor mean, Tensor variance, Tensor out_grad,
         double epsilon=1e-5, int begin_norm_axis=1)
  output : Tensor(x_grad), Tensor(scale_grad), Tensor(bias_grad)
  infer_meta :
    func : LayerNormGradInferMeta
  kernel :
    func : layer_norm_grad
  optional : scale, bias, mean, variance
  no_need_buffer : bias, mean, variance
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of layer_norm. It measures x again, in float64, so mean and variance may be None.

- backward_op : rms_norm_grad
  forward : rms_norm (Tensor x, Tensor scale, int64_t[] normalized_shape, double epsilon) ->
            Tensor(y), Tensor(invvar)
  args : (Tensor x, Tensor scale, Tensor invvar, Tensor y_grad, int64_t[] normalized_shape={},
         double epsilon=1e-5)
  output : Tensor(x_grad), Tensor(scale_grad)
  infer_meta :
    func : RmsNormGradInferMeta
  kernel :
    func : rms_norm_grad
    data_type : x
  optional : scale, invvar
  no_need_buffer : invvar
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of rms_norm's y. It measures x again, in float64, so invvar may be None.

- backward_op : instance_norm_grad
  forward : instance_norm (Tensor x, Tensor scale, Tensor bias, double epsilon) -> Tensor(y),
            Tensor(saved_mean), Tensor(saved_variance)
  args : (Tensor x, Tensor scale, Tensor saved_mean, Tensor saved_variance, Tensor y_grad,
         double epsilon=1e-5)
  output : Tensor(x_grad), Tensor(scale_grad), Tensor(bias_grad)
  infer_meta :
    func : InstanceNormGradInferMeta
  kernel :
    func : instance_norm_grad
  optional : scale, saved_mean, saved_variance
  no_need_buffer : saved_mean, saved_variance
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of instance_norm. It measures x again, in float64, so saved_mean and saved_variance
    may be None.

- backward_op : group_norm_grad
  forward : group_norm (Tensor x, Tensor scale, Tensor bias, double epsilon, int groups,
            str data_format) -> Tensor(y), Tensor(mean), Tensor(variance)
  args : (Tensor x, Tensor scale, Tensor bias, Tensor y, Tensor mean, Tensor variance,
         Tensor y_grad, double epsilon=1e-5, int groups=1, str data_format="NCHW")
  output : Tensor(x_grad), Tensor(scale_grad), Tensor(bias_grad)
  infer_meta :
    func : GroupNormGradInferMeta
  kernel :
    func : group_norm_grad
  optional : scale, bias, y, mean, variance
  no_need_buffer : bias, y, mean, variance
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of group_norm. It measures x again, in float64, so y, mean and variance may be
    None.

- backward_op : lrn_grad
  forward : lrn (Tensor x, int n, double k, double alpha, double beta, str data_format) ->
            Tensor(out), Tensor(mid_out)
  args : (Tensor x, Tensor out, Tensor mid_out, Tensor out_grad, int n=5, double k=2.0,
         double alpha=0.0001, double beta=0.75, str data_format="AnyLayout")
  output : Tensor(x_grad)
  infer_meta :
    func : LrnGradInferMeta
  kernel :
    func : lrn_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of lrn.
