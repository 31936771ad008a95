# Forward operators. docs/specs.md explains the keys.

- op : conv1d
  args : (Tensor input, Tensor filter, int[] strides={1}, int[] paddings={0},
         str padding_algorithm="EXPLICIT", int[] dilations={1}, int groups=1, str data_format="NCL")
  output : Tensor(out)
  infer_meta :
    func : Conv1DInferMeta
  kernel :
    func : conv1d
  backward : conv1d_grad
  spatial_rank : 1
  extras : use_onednn, use_cudnn, is_test, exhaustive_search, use_addto, workspace_size_MB, Bias,
           ResidualData, fuse_residual_connection, fuse_activation, fuse_alpha, fuse_beta,
           force_fp32_output, onednn_data_type, use_quantizer, allow_tf32, conv_algorithm
  tags : convolution, sliding_window
  dtypes : floats
  doc : >
    conv2d over one spatial axis. data_format is NCL or NLC.

- op : conv2d
  args : (Tensor input, Tensor filter, int[] strides={1, 1}, int[] paddings={0, 0},
         str padding_algorithm="EXPLICIT", int[] dilations={1, 1}, int groups=1,
         str data_format="NCHW")
  output : Tensor(out)
  infer_meta :
    func : Conv2DInferMeta
  kernel :
    func : conv2d
  backward : conv2d_grad
  spatial_rank : 2
  extras : use_onednn, use_cudnn, is_test, exhaustive_search, use_addto, workspace_size_MB, Bias,
           ResidualData, fuse_residual_connection, fuse_activation, fuse_alpha, fuse_beta,
           force_fp32_output, onednn_data_type, use_quantizer, Scale_in, Scale_weights,
           Scale_in_eltwise, Scale_out, allow_tf32, conv_algorithm
  tags : convolution, sliding_window, unsigned_zeros
  dtypes : floats, uint8, int8
  doc : >
    Cross-correlates input, NCHW or NHWC, with filter, which is [out_channels, in_channels / groups,
    height, width] in either format. paddings holds one value for each axis, or a (before, after)
    pair for each. padding_algorithm SAME or VALID replaces it, and SAME resets dilations to 1.

- op : depthwise_conv2d
  args : (Tensor input, Tensor filter, int[] strides={1, 1}, int[] paddings={0, 0},
         str padding_algorithm="EXPLICIT", int groups=1, int[] dilations={1, 1},
         str data_format="NCHW")
  output : Tensor(out)
  infer_meta :
    func : DepthwiseConvInferMeta
  kernel :
    func : depthwise_conv2d
  backward : depthwise_conv2d_grad
  spatial_rank : 2
  extras : use_onednn, use_cudnn, is_test, exhaustive_search, use_addto, workspace_size_MB, Bias,
           ResidualData, fuse_residual_connection, fuse_activation, fuse_alpha, fuse_beta,
           force_fp32_output, onednn_data_type, use_quantizer, Scale_in, Scale_weights,
           Scale_in_eltwise, Scale_out, fuse_relu_before_depthwise_conv, allow_tf32, conv_algorithm
  tags : convolution, sliding_window, unsigned_zeros
  dtypes : floats, uint8, int8
  doc : >
    conv2d with groups ahead of dilations. Set groups to the number of input channels to filter each
    channel by itself.

- op : conv3d
  args : (Tensor input, Tensor filter, int[] strides={1, 1, 1}, int[] paddings={0, 0, 0},
         str padding_algorithm="EXPLICIT", int groups=1, int[] dilations={1, 1, 1},
         str data_format="NCDHW")
  output : Tensor(out)
  infer_meta :
    func : Conv3DInferMeta
  kernel :
    func : conv3d
  backward : conv3d_grad
  spatial_rank : 3
  extras : use_onednn, use_cudnn, is_test, exhaustive_search, use_addto, workspace_size_MB, Bias,
           ResidualData, fuse_residual_connection, fuse_activation, fuse_alpha, fuse_beta,
           force_fp32_output, onednn_data_type, use_quantizer, allow_tf32
  tags : convolution, sliding_window
  dtypes : floats
  doc : >
    conv2d over three spatial axes. data_format is NCDHW or NDHWC.

- op : conv2d_transpose
  args : (Tensor x, Tensor filter, int[] strides={1, 1}, int[] paddings={0, 0},
         int[] output_padding={}, IntArray output_size={}, str padding_algorithm="EXPLICIT",
         int groups=1, int[] dilations={1, 1}, str data_format="NCHW")
  output : Tensor(out)
  infer_meta :
    func : Conv2dTransposeInferMeta
  kernel :
    func : conv2d_transpose
  backward : conv2d_transpose_grad
  spatial_rank : 2
  extras : use_onednn, use_cudnn, is_test, exhaustive_search, use_addto, workspace_size_MB, Bias,
           ResidualData, fuse_residual_connection, fuse_activation, fuse_alpha, fuse_beta,
           force_fp32_output, onednn_data_type, use_quantizer, allow_tf32, conv_algorithm
  tags : convolution, sliding_window
  dtypes : floats
  doc : >
    The transpose of conv2d. filter is [in_channels, out_channels / groups, height, width]. Several
    sizes of result fit a stride above 1: output_padding adds to the smallest, and output_size,
    which takes precedence, names one.

- op : conv2d_transpose_bias
  args : (Tensor x, Tensor filter, Tensor bias, int[] strides={1, 1}, int[] paddings={0, 0},
         int[] output_padding={}, IntArray output_size={}, str padding_algorithm="EXPLICIT",
         int groups=1, int[] dilations={1, 1}, str data_format="NCHW")
  output : Tensor(out)
  infer_meta :
    func : Conv2dTransposeBiasInferMeta
  kernel :
    func : conv2d_transpose_bias
  spatial_rank : 2
  extras : use_onednn, use_cudnn, is_test, fuse_activation, fuse_alpha, fuse_beta,
           force_fp32_output, onednn_data_type, allow_tf32, conv_algorithm
  dtypes : floats
  doc : >
    conv2d_transpose plus bias, which has one value for each output channel.

- op : pool2d
  args : (Tensor x, IntArray kernel_size={}, int[] strides={}, int[] paddings={0, 0},
         bool ceil_mode=false, bool exclusive=true, str data_format="NCHW", str pooling_type="max",
         bool global_pooling=false, bool adaptive=false, str padding_algorithm="EXPLICIT")
  output : Tensor(out)
  infer_meta :
    func : Pool2DInferMeta
  kernel :
    func : pool2d
  backward : pool2d_grad
  spatial_rank : 2
  default_from : (kernel_size -> strides)
  extras : use_onednn, use_cudnn, is_test, onednn_data_type, use_quantizer
  tags : sliding_window
  dtypes : floats, uint8, int8
  doc : >
    Takes the "max" or "avg" of each window of x, NCHW or NHWC. strides default to kernel_size.
    ceil_mode rounds the number of windows up. exclusive leaves padding out of an average's divisor.
    global_pooling takes one window over everything and needs no kernel_size. With adaptive,
    kernel_size is the size of the result. With both, as in Paddle, the result has the size of x.

- op : pool3d
  args : (Tensor x, int[] kernel_size={}, int[] strides={}, int[] paddings={0, 0, 0},
         bool ceil_mode=false, bool exclusive=true, str data_format="NCDHW", str pooling_type="max",
         bool global_pooling=false, bool adaptive=false, str padding_algorithm="EXPLICIT")
  output : Tensor(out)
  infer_meta :
    func : Pool3DInferMeta
  kernel :
    func : pool3d
  backward : pool3d_grad
  spatial_rank : 3
  default_from : (kernel_size -> strides)
  extras : use_onednn, use_cudnn, is_test, onednn_data_type, use_quantizer
  tags : sliding_window
  dtypes : floats, uint8, int8
  doc : >
    pool2d over three spatial axes. data_format is NCDHW or NDHWC.

- op : softmax
  args : (Tensor x, int axis=-1)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : SoftmaxInferMeta
  kernel :
    func : softmax
  backward : softmax_grad
  extras : use_onednn, use_cudnn, is_test, onednn_data_type
  tags : unsigned_zeros
  dtypes : floats
  doc : >
    exp(x) / sum(exp(x)) along axis. -inf gives 0. A row with NaN or +inf, or with nothing but -inf,
    is all NaN.

- op : log_softmax
  args : (Tensor x, int axis=-1)
  output : Tensor(out)
  infer_meta :
    func : SoftmaxInferMeta
  kernel :
    func : log_softmax
  backward : log_softmax_grad
  extras : use_onednn, use_cudnn, is_test, onednn_data_type
  dtypes : floats
  doc : >
    The logarithm of softmax, computed without underflow.

- op : matmul
  args : (Tensor x, Tensor y, bool transpose_x=false, bool transpose_y=false)
  output : Tensor(out)
  infer_meta :
    func : MatmulInferMeta
  kernel :
    func : matmul
  backward : matmul_grad
  extras : use_onednn, force_fp32_output, onednn_data_type, use_quantizer, Scale_in, Scale_weights,
           Scale_out, use_cudnn, allow_tf32
  tags : unsigned_zeros
  dtypes : floats, uint8, int8
  doc : >
    The matrix product as numpy.matmul defines it, with broadcasting and 1-d operands. transpose_x
    and transpose_y swap an operand's last two axes, and have no effect on a 1-d one.

- op : matmul_with_flatten
  args : (Tensor x, Tensor y, int x_num_col_dims=1, int y_num_col_dims=1)
  output : Tensor(out)
  infer_meta :
    func : MatmulWithFlattenInferMeta
  kernel :
    func : matmul_with_flatten
  backward : matmul_with_flatten_grad
  extras : use_onednn, force_fp32_output, onednn_data_type, Scale_in, Scale_weights, Scale_out
  dtypes : floats, uint8, int8
  doc : >
    The product of x and y as matrices, whose rows are their first x_num_col_dims and y_num_col_dims
    axes. The result has those axes of x, then the remaining axes of y.

- op : legacy_matmul
  args : (Tensor x, Tensor y, bool transpose_x=false, bool transpose_y=false, float alpha=1.0)
  output : Tensor(out)
  infer_meta :
    func : LegacyMatmulInferMeta
  kernel :
    func : legacy_matmul
  backward : legacy_matmul_grad
  extras : use_onednn, force_fp32_output, onednn_data_type, use_quantizer
  dtypes : floats
  doc : >
    alpha times matmul.

- op : add
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : add
  backward : add_grad
  extras : use_onednn, onednn_data_type, use_quantizer
  tags : pointwise
  dtypes : floats, integers, bool
  doc : >
    x + y, with NumPy's broadcasting.

- op : subtract
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : subtract
  backward : subtract_grad
  extras : use_onednn, onednn_data_type, use_quantizer
  tags : pointwise
  dtypes : floats, integers
  doc : >
    x - y, with NumPy's broadcasting.

- op : multiply
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : multiply
  backward : multiply_grad
  extras : use_onednn, onednn_data_type, use_quantizer
  tags : pointwise
  dtypes : floats, integers, bool
  doc : >
    x * y, with NumPy's broadcasting.

- op : divide
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ElementwiseInferMeta
  kernel :
    func : divide
  backward : divide_grad
  extras : use_onednn, onednn_data_type, use_quantizer
  tags : pointwise
  dtypes : floats, integers
  doc : >
    x / y, with NumPy's broadcasting. Integers are truncated towards 0, and an integer y of 0 gives
    0.

- op : relu
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : relu
  backward : relu_grad
  extras : use_onednn, use_cudnn
  tags : pointwise, exact, unsigned_zeros
  dtypes : floats, integers
  doc : >
    max(x, 0). NaN stays NaN.

- op : batch_norm
  args : (Tensor x, Tensor mean, Tensor variance, Tensor scale, Tensor bias, bool is_test=false,
         double momentum=0.9, double epsilon=1e-5, str data_format="NCHW",
         bool use_global_stats=false, bool trainable_statistics=false)
  output : Tensor(out), Tensor(mean_out), Tensor(variance_out), Tensor(saved_mean),
           Tensor(saved_variance), Tensor(reserve_space)
  infer_meta :
    func : BatchNormInferMeta
  kernel :
    func : batch_norm
  optional : scale, bias
  backward : batch_norm_grad
  extras : use_onednn, use_cudnn
  dtypes : floats
  doc : >
    (x - mean) / sqrt(variance + epsilon) * scale + bias for each channel. The given mean and
    variance are used with use_global_stats, or with is_test unless trainable_statistics is set.
    Otherwise the batch's own are, and mean_out and variance_out are momentum * given + (1 -
    momentum) * the batch's, with the biased variance. saved_mean is the mean that was used, and
    saved_variance is 1 / sqrt(variance + epsilon). reserve_space is empty.

- op : reshape
  args : (Tensor x, IntArray shape)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : ReshapeInferMeta
  kernel :
    func : reshape
  view : (x -> out)
  backward : reshape_grad
  extras : use_onednn, use_quantizer
  tags : reshape, exact, identity_if_unchanged
  dtypes : floats, integers, bool
  doc : >
    x with another shape. One -1 stands for the size that is left, and a 0 copies the size of the
    same axis of x; if x is empty, a 0 is a size, as in NumPy. The result shares x's memory where it
    can.

- op : transpose
  args : (Tensor x, int[] perm)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : TransposeInferMeta
  kernel :
    func : transpose
  backward : transpose_grad
  extras : use_onednn, use_quantizer
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    A copy of x whose axis i is axis perm[i] of x.

- op : cast
  args : (Tensor x, DataType dtype)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : CastInferMeta
  kernel :
    func : cast
  backward : cast_grad
  extras : use_onednn
  tags : pointwise, identity_if_unchanged
  dtypes : floats, integers, bool
  doc : >
    A copy of x converted to dtype, as numpy.ndarray.astype converts.
