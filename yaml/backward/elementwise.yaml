# The gradients of ops/elementwise.yaml.

- backward_op : abs_grad
  forward : abs (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : abs_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of abs, which is 0 at 0.

- backward_op : celu_grad
  forward : celu (Tensor x, double alpha) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, double alpha=1.0)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [x, out_grad]
  kernel :
    func : celu_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of celu.

- backward_op : clip_grad
  forward : clip (Tensor x, Scalar min, Scalar max) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, Scalar min=-1e999, Scalar max=1e999)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [x, out_grad]
  kernel :
    func : clip_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of clip. It is 0 outside [min, max].

- backward_op : elu_grad
  forward : elu (Tensor x, double alpha) -> Tensor(out)
  args : (Tensor x, Tensor out, Tensor out_grad, double alpha=1.0)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradFromBothInferMeta
    param : [x, out, out_grad]
  kernel :
    func : elu_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of elu.

- backward_op : gelu_grad
  forward : gelu (Tensor x, bool approximate) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, bool approximate=false)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [x, out_grad]
  kernel :
    func : gelu_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of gelu.

- backward_op : hardshrink_grad
  forward : hardshrink (Tensor x, double threshold) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, double threshold=0.5)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [x, out_grad]
  kernel :
    func : hardshrink_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of hardshrink.

- backward_op : hardsigmoid_grad
  forward : hardsigmoid (Tensor x, double slope, double offset) -> Tensor(out)
  args : (Tensor out, Tensor out_grad, double slope=0.2, double offset=0.5)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [out, out_grad]
  kernel :
    func : hardsigmoid_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of hardsigmoid.

- backward_op : hardswish_grad
  forward : hardswish (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : hardswish_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of hardswish.

- backward_op : hardtanh_grad
  forward : hardtanh (Tensor x, double t_min, double t_max) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, double t_min=0.0, double t_max=24.0)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [x, out_grad]
  kernel :
    func : hardtanh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of hardtanh.

- backward_op : leaky_relu_grad
  forward : leaky_relu (Tensor x, double negative_slope) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, double negative_slope=0.02)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [x, out_grad]
  kernel :
    func : leaky_relu_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of leaky_relu.

- backward_op : logsigmoid_grad
  forward : logsigmoid (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : logsigmoid_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of logsigmoid.

- backward_op : mish_grad
  forward : mish (Tensor x, double threshold) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, double threshold=20.0)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [x, out_grad]
  kernel :
    func : mish_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of mish.

- backward_op : relu6_grad
  forward : relu6 (Tensor x) -> Tensor(out)
  args : (Tensor out, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : relu6_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of relu6.

- backward_op : selu_grad
  forward : selu (Tensor x, double scale, double alpha) -> Tensor(out)
  args : (Tensor out, Tensor out_grad, double scale=1.0507009873554805,
         double alpha=1.6732632423543772)
  output : Tensor(x_grad)
  infer_meta :
    func : SeluGradInferMeta
  kernel :
    func : selu_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of selu, for a scale and an alpha that are not negative.

- backward_op : sigmoid_grad
  forward : sigmoid (Tensor x) -> Tensor(out)
  args : (Tensor out, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : sigmoid_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of sigmoid.

- backward_op : silu_grad
  forward : silu (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradFromBothInferMeta
  kernel :
    func : silu_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of silu.

- backward_op : softplus_grad
  forward : softplus (Tensor x, double beta, double threshold) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, double beta=1.0, double threshold=20.0)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [x, out_grad]
  kernel :
    func : softplus_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of softplus.

- backward_op : softshrink_grad
  forward : softshrink (Tensor x, double threshold) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, double threshold=0.5)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [x, out_grad]
  kernel :
    func : softshrink_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of softshrink.

- backward_op : softsign_grad
  forward : softsign (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : softsign_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of softsign.

- backward_op : stanh_grad
  forward : stanh (Tensor x, double scale_a, double scale_b) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, double scale_a=0.67, double scale_b=1.7159)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [x, out_grad]
  kernel :
    func : stanh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of stanh.

- backward_op : swish_grad
  forward : swish (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : swish_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of swish.

- backward_op : tanh_grad
  forward : tanh (Tensor x) -> Tensor(out)
  args : (Tensor out, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : tanh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of tanh.

- backward_op : tanh_shrink_grad
  forward : tanh_shrink (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : tanh_shrink_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of tanh_shrink.

- backward_op : thresholded_relu_grad
  forward : thresholded_relu (Tensor x, double threshold, double value) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, double threshold=1.0, double value=0.0)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [x, out_grad]
  kernel :
    func : thresholded_relu_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of thresholded_relu.

- backward_op : prelu_grad
  forward : prelu (Tensor x, Tensor alpha, str data_format, str mode) -> Tensor(out)
  args : (Tensor x, Tensor alpha, Tensor out_grad, str data_format="NCHW", str mode="all")
  output : Tensor(x_grad), Tensor(alpha_grad)
  infer_meta :
    func : PReluGradInferMeta
  kernel :
    func : prelu_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of prelu.

- backward_op : acos_grad
  forward : acos (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : acos_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of acos.

- backward_op : acosh_grad
  forward : acosh (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : acosh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of acosh.

- backward_op : asin_grad
  forward : asin (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : asin_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of asin.

- backward_op : asinh_grad
  forward : asinh (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : asinh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of asinh.

- backward_op : atan_grad
  forward : atan (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : atan_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of atan.

- backward_op : atanh_grad
  forward : atanh (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : atanh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of atanh.

- backward_op : cos_grad
  forward : cos (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : cos_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of cos.

- backward_op : cosh_grad
  forward : cosh (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : cosh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of cosh.

- backward_op : erf_grad
  forward : erf (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : erf_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of erf.

- backward_op : exp_grad
  forward : exp (Tensor x) -> Tensor(out)
  args : (Tensor out, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : exp_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of exp.

- backward_op : expm1_grad
  forward : expm1 (Tensor x) -> Tensor(out)
  args : (Tensor out, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : expm1_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of expm1.

- backward_op : log_grad
  forward : log (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : log_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of log.

- backward_op : log1p_grad
  forward : log1p (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : log1p_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of log1p.

- backward_op : reciprocal_grad
  forward : reciprocal (Tensor x) -> Tensor(out)
  args : (Tensor out, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : reciprocal_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of reciprocal.

- backward_op : rsqrt_grad
  forward : rsqrt (Tensor x) -> Tensor(out)
  args : (Tensor out, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : rsqrt_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of rsqrt.

- backward_op : sin_grad
  forward : sin (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : sin_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of sin.

- backward_op : sinh_grad
  forward : sinh (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : sinh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of sinh.

- backward_op : sqrt_grad
  forward : sqrt (Tensor x) -> Tensor(out)
  args : (Tensor out, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : sqrt_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of sqrt.

- backward_op : square_grad
  forward : square (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : square_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of square.

- backward_op : tan_grad
  forward : tan (Tensor x) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : tan_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of tan.

- backward_op : ceil_grad
  forward : ceil (Tensor x) -> Tensor(out)
  args : (Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : OutGradInferMeta
  kernel :
    func : ceil_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of ceil, which is 0.

- backward_op : floor_grad
  forward : floor (Tensor x) -> Tensor(out)
  args : (Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : OutGradInferMeta
  kernel :
    func : floor_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of floor, which is 0.

- backward_op : round_grad
  forward : round (Tensor x, int decimals) -> Tensor(out)
  args : (Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : OutGradInferMeta
  kernel :
    func : round_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of round, which is 0.

- backward_op : sign_grad
  forward : sign (Tensor x) -> Tensor(out)
  args : (Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : OutGradInferMeta
  kernel :
    func : sign_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of sign, which is 0.

- backward_op : trunc_grad
  forward : trunc (Tensor input) -> Tensor(out)
  args : (Tensor out_grad)
  output : Tensor(input_grad)
  infer_meta :
    func : OutGradInferMeta
  kernel :
    func : trunc_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of trunc, which is 0.

- backward_op : pow_grad
  forward : pow (Tensor x, Scalar y) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, Scalar y=1.0)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
    param : [x, out_grad]
  kernel :
    func : pow_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of pow.

- backward_op : scale_grad
  forward : scale (Tensor x, Scalar scale, Scalar bias, bool bias_after_scale) -> Tensor(out)
  args : (Tensor out_grad, Scalar scale=1.0)
  output : Tensor(x_grad)
  infer_meta :
    func : OutGradInferMeta
    param : [out_grad]
  kernel :
    func : scale_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The gradient of scale.

- backward_op : elementwise_pow_grad
  forward : elementwise_pow (Tensor x, Tensor y) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : BroadcastGradInferMeta
  kernel :
    func : elementwise_pow_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of elementwise_pow.

- backward_op : maximum_grad
  forward : maximum (Tensor x, Tensor y) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : BroadcastGradInferMeta
  kernel :
    func : maximum_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of maximum. Equal elements get half each.

- backward_op : minimum_grad
  forward : minimum (Tensor x, Tensor y) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : BroadcastGradInferMeta
  kernel :
    func : minimum_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of minimum. Equal elements get half each.

- backward_op : remainder_grad
  forward : remainder (Tensor x, Tensor y) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : BroadcastGradInferMeta
  kernel :
    func : remainder_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of remainder.

- backward_op : add_n_grad
  forward : add_n (Tensor[] inputs) -> Tensor(out)
  args : (Tensor[] inputs, Tensor out_grad)
  output : Tensor[](inputs_grad){inputs.size()}
  infer_meta :
    func : AddNGradInferMeta
  kernel :
    func : add_n_grad
  no_need_buffer : inputs
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of add_n.

- backward_op : where_grad
  forward : where (Tensor condition, Tensor x, Tensor y) -> Tensor(out)
  args : (Tensor condition, Tensor x, Tensor y, Tensor out_grad)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : WhereGradInferMeta
  kernel :
    func : where_grad
    data_type : out_grad
  own_dtype : condition
  no_need_buffer : x, y
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of where.
