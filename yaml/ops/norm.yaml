# Normalisations other than batch_norm.

- op : layer_norm
  args : (Tensor x, Tensor scale, Tensor bias, double epsilon=1e-5, int begin_norm_axis=1)
  output : Tensor(out), Tensor(mean), Tensor(variance)
  infer_meta :
    func : LayerNormInferMeta
  kernel :
    func : layer_norm
  optional : scale, bias
  intermediate : mean, variance
  backward : layer_norm_grad
  extras : use_onednn, is_test, onednn_data_type
  dtypes : floats
  doc : >
    (x - mean) / sqrt(variance + epsilon) * scale + bias, with the statistics taken over the axes
    from begin_norm_axis on. scale and bias have the shape of those axes, or are flat. Beside a
    16-bit x they may be float32, here and in the other norms.

- op : rms_norm
  args : (Tensor x, Tensor scale, int64_t[] normalized_shape={}, double epsilon=1e-5)
  output : Tensor(y), Tensor(invvar)
  infer_meta :
    func : RmsNormInferMeta
  kernel :
    func : rms_norm
    data_type : x
  optional : scale
  backward : rms_norm_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    y = x * invvar * scale, where invvar = 1 / sqrt(mean(x * x) + epsilon) over the last axes, whose
    sizes normalized_shape gives. If it is empty they are those of scale, or else the last one.
    scale has their shape. For a 16-bit x, invvar is float32.

- op : add_norm
  args : (Tensor x, Tensor residual, Tensor scale, Tensor bias, double epsilon=1e-5,
         bool centered=true)
  output : Tensor(out), Tensor(total)
  infer_meta :
    func : AddNormInferMeta
  kernel :
    func : add_norm
  optional : scale, bias
  extras : use_onednn
  dtypes : floats
  doc : >
    total = x + residual, which have one shape, and out is its layer_norm over the last axis. Unless
    centered, the mean is taken to be 0, as in rms_norm.

- op : instance_norm
  args : (Tensor x, Tensor scale, Tensor bias, double epsilon=1e-5)
  output : Tensor(y), Tensor(saved_mean), Tensor(saved_variance)
  infer_meta :
    func : InstanceNormInferMeta
  kernel :
    func : instance_norm
  optional : scale, bias
  intermediate : saved_mean, saved_variance
  backward : instance_norm_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    Normalises each channel of each sample of x, [N, C, ...], by its own mean and variance, then
    applies scale and bias, which hold one value for each channel.

- op : group_norm
  args : (Tensor x, Tensor scale, Tensor bias, double epsilon=1e-5, int groups=1,
         str data_format="NCHW")
  output : Tensor(y), Tensor(mean), Tensor(variance)
  infer_meta :
    func : GroupNormInferMeta
  kernel :
    func : group_norm
  optional : scale, bias
  intermediate : mean, variance
  backward : group_norm_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    instance_norm with the statistics taken over each of groups equal runs of channels.

- op : lrn
  args : (Tensor x, int n=5, double k=2.0, double alpha=0.0001, double beta=0.75,
         str data_format="AnyLayout")
  output : Tensor(out), Tensor(mid_out)
  infer_meta :
    func : LrnInferMeta
  kernel :
    func : lrn
  backward : lrn_grad
  extras : use_onednn, is_test
  dtypes : floats
  doc : >
    Local response normalisation: out = x / mid_out ^ beta, where mid_out is k + alpha * the sum of
    squares over a window of n channels, (n - 1) / 2 of them before. alpha is not divided by n.
    AnyLayout means that the channels are axis 1.
