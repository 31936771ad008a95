# Activations, maths, binary operators and comparisons: one element of the result from one of each
# input.

- op : abs
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : abs
  backward : abs_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula, exact
  dtypes : floats, integers
  doc : >
    |x|. The lowest integer of a signed dtype stays as it is.

- op : celu
  args : (Tensor x, double alpha=1.0)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : celu
  backward : celu_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    x where x > 0, else alpha * (exp(x / alpha) - 1).

- op : clip
  args : (Tensor x, Scalar min=-1e999, Scalar max=1e999)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ClipInferMeta
  kernel :
    func : clip
  backward : clip_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    min(max(x, min), max). NaN stays NaN. An integer x needs whole or infinite bounds.

- op : elu
  args : (Tensor x, double alpha=1.0)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : elu
  backward : elu_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    x where x > 0, else alpha * (exp(x) - 1).

- op : gelu
  args : (Tensor x, bool approximate=false)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : gelu
  backward : gelu_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    x times the standard normal distribution function at x. approximate takes the tanh formula for
    that function.

- op : hardshrink
  args : (Tensor x, double threshold=0.5)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : hardshrink
  backward : hardshrink_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    0 where |x| <= threshold, else x.

- op : hardsigmoid
  args : (Tensor x, double slope=0.2, double offset=0.5)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : hardsigmoid
  backward : hardsigmoid_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    clip(slope * x + offset, 0, 1).

- op : hardswish
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : hardswish
  backward : hardswish_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    x * clip(x + 3, 0, 6) / 6.

- op : hardtanh
  args : (Tensor x, double t_min=0.0, double t_max=24.0)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : HardTanhInferMeta
  kernel :
    func : hardtanh
  backward : hardtanh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    clip(x, t_min, t_max).

- op : leaky_relu
  args : (Tensor x, double negative_slope=0.02)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : leaky_relu
  backward : leaky_relu_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    x where x > 0, else negative_slope * x.

- op : logsigmoid
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : logsigmoid
  backward : logsigmoid_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    log(sigmoid(x)), computed without underflow.

- op : mish
  args : (Tensor x, double threshold=20.0)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : mish
  backward : mish_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    x * tanh(softplus(x, 1, threshold)). Paddle's specs call threshold lambda, which Python
    reserves.

- op : relu6
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : relu6
  backward : relu6_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    clip(x, 0, 6). NaN stays NaN.

- op : selu
  args : (Tensor x, double scale=1.0507009873554805, double alpha=1.6732632423543772)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : selu
  backward : selu_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    scale * elu(x, alpha).

- op : sigmoid
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : sigmoid
  backward : sigmoid_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula, unsigned_zeros
  dtypes : floats
  doc : >
    1 / (1 + exp(-x)).

- op : silu
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : silu
  backward : silu_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    x * sigmoid(x).

- op : softplus
  args : (Tensor x, double beta=1.0, double threshold=20.0)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : softplus
  backward : softplus_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    log(1 + exp(beta * x)) / beta, or x where beta * x > threshold.

- op : softshrink
  args : (Tensor x, double threshold=0.5)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : softshrink
  backward : softshrink_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    x moved towards 0 by threshold, and 0 where |x| <= threshold.

- op : softsign
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : softsign
  backward : softsign_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    x / (1 + |x|).

- op : stanh
  args : (Tensor x, double scale_a=0.67, double scale_b=1.7159)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : stanh
  backward : stanh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    scale_b * tanh(scale_a * x).

- op : swish
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : swish
  backward : swish_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    x * sigmoid(x), as silu.

- op : tanh
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : tanh
  backward : tanh_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The hyperbolic tangent.

- op : tanh_shrink
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : tanh_shrink
  backward : tanh_shrink_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    x - tanh(x).

- op : thresholded_relu
  args : (Tensor x, double threshold=1.0, double value=0.0)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : thresholded_relu
  backward : thresholded_relu_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    value where x <= threshold, else x.

- op : prelu
  args : (Tensor x, Tensor alpha, str data_format="NCHW", str mode="all")
  output : Tensor(out)
  infer_meta :
    func : PReluInferMeta
  kernel :
    func : prelu
  backward : prelu_grad
  extras : use_onednn, onednn_data_type
  dtypes : floats
  doc : >
    x where x > 0, else alpha * x. alpha has one element in mode "all", one for each channel in mode
    "channel", and one for each element of a sample in mode "element". data_format says whether the
    channels are axis 1, as in NCHW, or the last, as in NHWC.

- op : acos
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : acos
  backward : acos_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The inverse cosine, in radians.

- op : acosh
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : acosh
  backward : acosh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The inverse hyperbolic cosine.

- op : asin
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : asin
  backward : asin_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The inverse sine, in radians.

- op : asinh
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : asinh
  backward : asinh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The inverse hyperbolic sine.

- op : atan
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : atan
  backward : atan_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The inverse tangent, in radians.

- op : atanh
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : atanh
  backward : atanh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The inverse hyperbolic tangent.

- op : cos
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : cos
  backward : cos_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The cosine of x, in radians.

- op : cosh
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : cosh
  backward : cosh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The hyperbolic cosine.

- op : erf
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : erf
  backward : erf_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The error function.

- op : exp
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : exp
  backward : exp_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    e to the power of x.

- op : expm1
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : expm1
  backward : expm1_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    exp(x) - 1, accurate near 0.

- op : log
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : log
  backward : log_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The natural logarithm.

- op : log1p
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : log1p
  backward : log1p_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    log(1 + x), accurate near 0.

- op : reciprocal
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : reciprocal
  backward : reciprocal_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    1 / x.

- op : rsqrt
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : rsqrt
  backward : rsqrt_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    1 / sqrt(x).

- op : sin
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : sin
  backward : sin_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The sine of x, in radians.

- op : sinh
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : sinh
  backward : sinh_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The hyperbolic sine.

- op : sqrt
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : sqrt
  backward : sqrt_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The square root.

- op : square
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : square
  backward : square_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    x * x.

- op : tan
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : tan
  backward : tan_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    The tangent of x, in radians.

- op : ceil
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : ceil
  backward : ceil_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    x rounded up to a whole number.

- op : floor
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : floor
  backward : floor_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    x rounded down to a whole number.

- op : round
  args : (Tensor x, int decimals=0)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : round
  backward : round_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    x rounded to that many decimals, with ties to even. Negative decimals round to tens, hundreds
    and so on.

- op : sign
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : sign
  backward : sign_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    -1, 0 or 1. NaN stays NaN.

- op : trunc
  args : (Tensor input)
  output : Tensor(out)
  inplace : (input -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : trunc
  backward : trunc_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    input rounded towards 0 to a whole number.

- op : pow
  args : (Tensor x, Scalar y=1.0)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : PowInferMeta
  kernel :
    func : pow
  backward : pow_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    x to the power of the number y, which must be whole for an integer x.

- op : scale
  args : (Tensor x, Scalar scale=1.0, Scalar bias=0.0, bool bias_after_scale=true)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ScaleInferMeta
    param : [x, scale, bias]
  kernel :
    func : scale
  backward : scale_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    scale * x + bias, or scale * (x + bias) without bias_after_scale. For an integer x, scale and
    bias are truncated first, as in Paddle.

- op : elementwise_pow
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : elementwise_pow
  backward : elementwise_pow_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    x to the power of y, with NumPy's broadcasting. An integer to a negative power is truncated
    towards 0.

- op : silu_gate
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : silu_gate
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    silu(x) * y, with NumPy's broadcasting: the gate of SwiGLU.

- op : gelu_gate
  args : (Tensor x, Tensor y, bool approximate=false)
  output : Tensor(out)
  infer_meta :
    func : ElementwiseInferMeta
    param : [x, y]
  kernel :
    func : gelu_gate
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats
  doc : >
    gelu(x, approximate) * y, with NumPy's broadcasting: the gate of GeGLU.

- op : maximum
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : maximum
  backward : maximum_grad
  extras : use_onednn
  tags : pointwise, formula, exact
  dtypes : floats, integers
  doc : >
    The larger of x and y, with NumPy's broadcasting. NaN in either gives NaN.

- op : minimum
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : minimum
  backward : minimum_grad
  extras : use_onednn
  tags : pointwise, formula, exact
  dtypes : floats, integers
  doc : >
    The smaller of x and y, with NumPy's broadcasting. NaN in either gives NaN.

- op : remainder
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : remainder
  backward : remainder_grad
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    x - floor_divide(x, y) * y, with NumPy's broadcasting. It has the sign of y. An integer y of 0
    gives 0.

- op : floor_divide
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : floor_divide
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    x / y rounded down, with NumPy's broadcasting. An integer y of 0 gives 0.

- op : add_n
  args : (Tensor[] inputs)
  output : Tensor(out)
  infer_meta :
    func : AddNInferMeta
  kernel :
    func : add_n
  backward : add_n_grad
  extras : use_onednn, onednn_data_type
  tags : pointwise
  dtypes : floats, int32, int64
  doc : >
    The sum of tensors of one shape, from the first to the last.

- op : equal
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : CompareInferMeta
  kernel :
    func : equal
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers, bool
  doc : >
    x == y as bool, with NumPy's broadcasting.

- op : not_equal
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : CompareInferMeta
  kernel :
    func : not_equal
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers, bool
  doc : >
    x != y as bool, with NumPy's broadcasting.

- op : less_than
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : CompareInferMeta
  kernel :
    func : less_than
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers, bool
  doc : >
    x < y as bool, with NumPy's broadcasting.

- op : less_equal
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : CompareInferMeta
  kernel :
    func : less_equal
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers, bool
  doc : >
    x <= y as bool, with NumPy's broadcasting.

- op : greater_than
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : CompareInferMeta
  kernel :
    func : greater_than
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers, bool
  doc : >
    x > y as bool, with NumPy's broadcasting.

- op : greater_equal
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : CompareInferMeta
  kernel :
    func : greater_equal
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers, bool
  doc : >
    x >= y as bool, with NumPy's broadcasting.

- op : isfinite
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : PredicateInferMeta
  kernel :
    func : isfinite
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    Whether each element is neither NaN nor infinite.

- op : isinf
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : PredicateInferMeta
  kernel :
    func : isinf
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    Whether each element is infinite.

- op : isnan
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : PredicateInferMeta
  kernel :
    func : isnan
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers
  doc : >
    Whether each element is NaN.

- op : logical_and
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : CompareInferMeta
  kernel :
    func : logical_and
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers, bool
  doc : >
    Whether both x and y are non-zero, with NumPy's broadcasting.

- op : logical_or
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : CompareInferMeta
  kernel :
    func : logical_or
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers, bool
  doc : >
    Whether x or y is non-zero, with NumPy's broadcasting.

- op : logical_xor
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : CompareInferMeta
  kernel :
    func : logical_xor
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers, bool
  doc : >
    Whether exactly one of x and y is non-zero, with NumPy's broadcasting.

- op : logical_not
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : PredicateInferMeta
  kernel :
    func : logical_not
  extras : use_onednn
  tags : pointwise, formula
  dtypes : floats, integers, bool
  doc : >
    Whether each element is zero.

- op : bitwise_and
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : bitwise_and
  extras : use_onednn
  tags : pointwise, formula
  dtypes : integers, bool
  doc : >
    x & y of integers or bools, with NumPy's broadcasting.

- op : bitwise_or
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : bitwise_or
  extras : use_onednn
  tags : pointwise, formula
  dtypes : integers, bool
  doc : >
    x | y of integers or bools, with NumPy's broadcasting.

- op : bitwise_xor
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : bitwise_xor
  extras : use_onednn
  tags : pointwise, formula
  dtypes : integers, bool
  doc : >
    x ^ y of integers or bools, with NumPy's broadcasting.

- op : bitwise_not
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : bitwise_not
  extras : use_onednn
  tags : pointwise, formula
  dtypes : integers, bool
  doc : >
    ~x of integers or bools.

- op : bitwise_left_shift
  args : (Tensor x, Tensor y, bool is_arithmetic=true)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ElementwiseInferMeta
    param : [x, y]
  kernel :
    func : bitwise_left_shift
  extras : use_onednn
  tags : pointwise, formula
  dtypes : integers
  doc : >
    x << y, with NumPy's broadcasting. A negative y, or one of at least the dtype's width, gives 0.
    is_arithmetic has no effect.

- op : bitwise_right_shift
  args : (Tensor x, Tensor y, bool is_arithmetic=true)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ElementwiseInferMeta
    param : [x, y]
  kernel :
    func : bitwise_right_shift
  extras : use_onednn
  tags : pointwise
  dtypes : integers
  doc : >
    x >> y, with NumPy's broadcasting. The sign bit fills in from the left, or 0 without
    is_arithmetic. A negative y, or one of at least the dtype's width, leaves only that fill.

- op : where
  args : (Tensor condition, Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : WhereInferMeta
  kernel :
    func : where
    data_type : x
  own_dtype : condition
  backward : where_grad
  extras : use_onednn
  tags : pointwise, formula, exact
  dtypes : floats, integers, bool
  doc : >
    x where the bool condition holds, else y. All three broadcast.

- op : sgd
  args : (Tensor param, Tensor learning_rate, Tensor grad)
  output : Tensor(param_out)
  infer_meta :
    func : SgdInferMeta
  kernel :
    func : sgd
  extras : use_onednn
  dtypes : floats
  doc : >
    param - learning_rate * grad, as a new tensor. learning_rate has one element; it may be float32
    for a 16-bit param.

- op : fused_elementwise_add
  args : (Tensor x, Tensor y, int axis=-1, str fuse_activation="", double fuse_alpha=0.0,
         double fuse_beta=0.0, double fused_output_scale=1.0, int[] fused_unsqueeze2_axes={},
         double scale_x=1.0, double scale_y=1.0, double scale_out=1.0)
  output : Tensor(out)
  infer_meta :
    func : FusedElementwiseInferMeta
  kernel :
    func : fused_elementwise_add
  extras : use_onednn
  dtypes : floats, uint8, int8
  doc : >
    activation((x / scale_x + y / scale_y) * scale_out) * fused_output_scale, with axes of size 1
    put in at fused_unsqueeze2_axes. The operand of lower rank lines up with the other from axis on;
    -1 is NumPy's broadcasting. The activations and their parameters are those of the extra
    fuse_activation; if fuse_alpha and fuse_beta are both 0, any but leaky_relu takes its usual
    ones. int8 and uint8 results are rounded and saturated.

- op : fused_elementwise_sub
  args : (Tensor x, Tensor y, int axis=-1, str fuse_activation="", double fuse_alpha=0.0,
         double fuse_beta=0.0, double fused_output_scale=1.0, int[] fused_unsqueeze2_axes={},
         double scale_x=1.0, double scale_y=1.0, double scale_out=1.0)
  output : Tensor(out)
  infer_meta :
    func : FusedElementwiseInferMeta
  kernel :
    func : fused_elementwise_sub
  extras : use_onednn
  dtypes : floats, uint8, int8
  doc : >
    fused_elementwise_add with - in place of +.

- op : fused_elementwise_mul
  args : (Tensor x, Tensor y, int axis=-1, str fuse_activation="", double fuse_alpha=0.0,
         double fuse_beta=0.0, double fused_output_scale=1.0, int[] fused_unsqueeze2_axes={},
         double scale_x=1.0, double scale_y=1.0, double scale_out=1.0)
  output : Tensor(out)
  infer_meta :
    func : FusedElementwiseInferMeta
  kernel :
    func : fused_elementwise_mul
  extras : use_onednn
  dtypes : floats, uint8, int8
  doc : >
    fused_elementwise_add with * in place of +.

- op : fused_elementwise_div
  args : (Tensor x, Tensor y, int axis=-1, str fuse_activation="", double fuse_alpha=0.0,
         double fuse_beta=0.0, double fused_output_scale=1.0, int[] fused_unsqueeze2_axes={},
         double scale_x=1.0, double scale_y=1.0, double scale_out=1.0)
  output : Tensor(out)
  infer_meta :
    func : FusedElementwiseInferMeta
  kernel :
    func : fused_elementwise_div
  extras : use_onednn
  dtypes : floats, uint8, int8
  doc : >
    fused_elementwise_add with / in place of +.

- op : fused_softplus
  args : (Tensor x, double beta=1.0, double threshold=20.0, str fuse_activation="",
         double fuse_alpha=0.0, double fuse_beta=0.0)
  output : Tensor(out)
  infer_meta :
    func : FusedActivationInferMeta
    param : [x, fuse_activation, fuse_alpha, fuse_beta]
  kernel :
    func : fused_softplus
  extras : use_onednn
  tags : pointwise
  dtypes : floats
  doc : >
    softplus, then an activation as in fused_elementwise_add.
