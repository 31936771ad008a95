# Gradient operators. docs/specs.md explains the keys.

- backward_op : conv1d_grad
  forward : conv1d (Tensor input, Tensor filter, int[] strides, int[] paddings,
            str padding_algorithm, int[] dilations, int groups, str data_format) -> Tensor(out)
  args : (Tensor input, Tensor filter, Tensor out_grad, int[] strides={1}, int[] paddings={0},
         str padding_algorithm="EXPLICIT", int[] dilations={1}, int groups=1, str data_format="NCL")
  output : Tensor(input_grad), Tensor(filter_grad)
  infer_meta :
    func : Conv1DGradInferMeta
  kernel :
    func : conv1d_grad
  spatial_rank : 1
  extras : use_onednn, use_cudnn, is_test, exhaustive_search, use_addto, workspace_size_MB,
           allow_tf32
  dtypes : floats
  doc : >
    The gradient of conv1d.

- backward_op : conv2d_grad
  forward : conv2d (Tensor input, Tensor filter, int[] strides, int[] paddings,
            str padding_algorithm, int[] dilations, int groups, str data_format) -> Tensor(out)
  args : (Tensor input, Tensor filter, Tensor out_grad, int[] strides={1, 1}, int[] paddings={0, 0},
         str padding_algorithm="EXPLICIT", int[] dilations={1, 1}, int groups=1,
         str data_format="NCHW")
  output : Tensor(input_grad), Tensor(filter_grad)
  infer_meta :
    func : Conv2DGradInferMeta
  kernel :
    func : conv2d_grad
  backward : conv2d_grad_grad
  spatial_rank : 2
  extras : use_onednn, use_cudnn, is_test, exhaustive_search, use_addto, workspace_size_MB,
           allow_tf32, conv_algorithm
  dtypes : floats
  doc : >
    The gradient of conv2d.

- backward_op : conv2d_grad_grad
  forward : conv2d_grad (Tensor input, Tensor filter, Tensor grad_out, int[] strides,
            int[] paddings, str padding_algorithm, int[] dilations, int groups, str data_format) ->
            Tensor(grad_input), Tensor(grad_filter)
  args : (Tensor input, Tensor filter, Tensor grad_out, Tensor grad_input_grad,
         Tensor grad_filter_grad, int[] strides={1, 1}, int[] paddings={0, 0},
         str padding_algorithm="EXPLICIT", int[] dilations={1, 1}, int groups=1,
         str data_format="NCHW")
  output : Tensor(input_grad), Tensor(filter_grad), Tensor(grad_out_grad)
  infer_meta :
    func : Conv2DDoubleGradInferMeta
  kernel :
    func : conv2d_double_grad
  optional : grad_input_grad, grad_filter_grad
  spatial_rank : 2
  extras : use_onednn, use_cudnn, is_test, exhaustive_search, use_addto, workspace_size_MB,
           allow_tf32
  dtypes : floats
  doc : >
    The gradient of conv2d_grad. None stands for a gradient of zeros.

- backward_op : depthwise_conv2d_grad
  forward : depthwise_conv2d (Tensor input, Tensor filter, int[] strides, int[] paddings,
            str padding_algorithm, int groups, int[] dilations, str data_format) -> Tensor(out)
  args : (Tensor input, Tensor filter, Tensor out_grad, int[] strides={1, 1}, int[] paddings={0, 0},
         str padding_algorithm="EXPLICIT", int groups=1, int[] dilations={1, 1},
         str data_format="NCHW")
  output : Tensor(input_grad), Tensor(filter_grad)
  infer_meta :
    func : DepthwiseConvGradInferMeta
  kernel :
    func : depthwise_conv2d_grad
  spatial_rank : 2
  extras : use_onednn, use_cudnn, is_test, exhaustive_search, use_addto, workspace_size_MB,
           fuse_relu_before_depthwise_conv, allow_tf32
  dtypes : floats
  doc : >
    The gradient of depthwise_conv2d.

- backward_op : conv3d_grad
  forward : conv3d (Tensor input, Tensor filter, int[] strides, int[] paddings,
            str padding_algorithm, int groups, int[] dilations, str data_format) -> Tensor(out)
  args : (Tensor input, Tensor filter, Tensor out_grad, int[] strides={1, 1, 1},
         int[] paddings={0, 0, 0}, str padding_algorithm="EXPLICIT", int groups=1,
         int[] dilations={1, 1, 1}, str data_format="NCDHW")
  output : Tensor(input_grad), Tensor(filter_grad)
  infer_meta :
    func : Conv3DGradInferMeta
  kernel :
    func : conv3d_grad
  spatial_rank : 3
  extras : use_onednn, use_cudnn, is_test, exhaustive_search, use_addto, workspace_size_MB,
           allow_tf32
  dtypes : floats
  doc : >
    The gradient of conv3d.

- backward_op : conv2d_transpose_grad
  forward : conv2d_transpose (Tensor x, Tensor filter, int[] strides, int[] paddings,
            int[] output_padding, IntArray output_size, str padding_algorithm, int groups,
            int[] dilations, str data_format) -> Tensor(out)
  args : (Tensor x, Tensor filter, Tensor out_grad, int[] strides={1, 1}, int[] paddings={0, 0},
         int[] output_padding={}, IntArray output_size={}, str padding_algorithm="EXPLICIT",
         int groups=1, int[] dilations={1, 1}, str data_format="NCHW")
  output : Tensor(x_grad), Tensor(filter_grad)
  infer_meta :
    func : Conv2dTransposeGradInferMeta
  kernel :
    func : conv2d_transpose_grad
  spatial_rank : 2
  extras : use_onednn, use_cudnn, is_test, exhaustive_search, use_addto, workspace_size_MB,
           allow_tf32
  dtypes : floats
  doc : >
    The gradient of conv2d_transpose.

- backward_op : pool2d_grad
  forward : pool2d (Tensor x, IntArray kernel_size, int[] strides, int[] paddings, bool ceil_mode,
            bool exclusive, str data_format, str pooling_type, bool global_pooling, bool adaptive,
            str padding_algorithm) -> Tensor(out)
  args : (Tensor x, Tensor out, Tensor out_grad, IntArray kernel_size={}, int[] strides={},
         int[] paddings={0, 0}, bool ceil_mode=false, bool exclusive=true, str data_format="NCHW",
         str pooling_type="max", bool global_pooling=false, bool adaptive=false,
         str padding_algorithm="EXPLICIT")
  output : Tensor(x_grad)
  infer_meta :
    func : Pool2DGradInferMeta
  kernel :
    func : pool2d_grad
  spatial_rank : 2
  default_from : (kernel_size -> strides)
  extras : use_onednn, use_cudnn, is_test
  dtypes : floats
  doc : >
    The gradient of pool2d. A max window's gradient goes to its first largest element; NaN counts as
    the largest.

- backward_op : pool3d_grad
  forward : pool3d (Tensor x, int[] kernel_size, int[] strides, int[] paddings, bool ceil_mode,
            bool exclusive, str data_format, str pooling_type, bool global_pooling, bool adaptive,
            str padding_algorithm) -> Tensor(out)
  args : (Tensor x, Tensor out, Tensor out_grad, int[] kernel_size={}, int[] strides={},
         int[] paddings={0, 0, 0}, bool ceil_mode=false, bool exclusive=true,
         str data_format="NCDHW", str pooling_type="max", bool global_pooling=false,
         bool adaptive=false, str padding_algorithm="EXPLICIT")
  output : Tensor(x_grad)
  infer_meta :
    func : Pool3DGradInferMeta
  kernel :
    func : pool3d_grad
  spatial_rank : 3
  default_from : (kernel_size -> strides)
  extras : use_onednn, use_cudnn, is_test
  dtypes : floats
  doc : >
    The gradient of pool3d. A max window's gradient goes to its first largest element; NaN counts as
    the largest.

- backward_op : softmax_grad
  forward : softmax (Tensor x, int axis) -> Tensor(out)
  args : (Tensor out, Tensor out_grad, int axis=-1)
  output : Tensor(x_grad)
  infer_meta :
    func : SoftmaxGradInferMeta
  kernel :
    func : softmax_grad
  extras : use_onednn, use_cudnn, is_test
  dtypes : floats
  doc : >
    The gradient of softmax.

- backward_op : log_softmax_grad
  forward : log_softmax (Tensor x, int axis) -> Tensor(out)
  args : (Tensor out, Tensor out_grad, int axis=-1)
  output : Tensor(x_grad)
  infer_meta :
    func : SoftmaxGradInferMeta
  kernel :
    func : log_softmax_grad
  extras : use_onednn, use_cudnn, is_test
  dtypes : floats
  doc : >
    The gradient of log_softmax.

- backward_op : matmul_grad
  forward : matmul (Tensor x, Tensor y, bool transpose_x, bool transpose_y) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad, bool transpose_x=false, bool transpose_y=false)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : MatmulGradInferMeta
  kernel :
    func : matmul_grad
  extras : use_onednn, use_cudnn, allow_tf32
  dtypes : floats
  doc : >
    The gradient of matmul.

- backward_op : matmul_with_flatten_grad
  forward : matmul_with_flatten (Tensor x, Tensor y, int x_num_col_dims, int y_num_col_dims) ->
            Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad, int x_num_col_dims=1, int y_num_col_dims=1)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : MatmulWithFlattenGradInferMeta
  kernel :
    func : matmul_with_flatten_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of matmul_with_flatten.

- backward_op : legacy_matmul_grad
  forward : legacy_matmul (Tensor x, Tensor y, bool transpose_x, bool transpose_y, float alpha) ->
            Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad, bool transpose_x=false, bool transpose_y=false,
         float alpha=1.0)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : LegacyMatmulGradInferMeta
  kernel :
    func : legacy_matmul_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of legacy_matmul.

- backward_op : add_grad
  forward : add (Tensor x, Tensor y) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad, int axis=-1)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : ElementwiseGradInferMeta
  kernel :
    func : add_grad
  no_need_buffer : x, y
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of add. axis must be -1, which stands for NumPy's broadcasting.

- backward_op : subtract_grad
  forward : subtract (Tensor x, Tensor y) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad, int axis=-1)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : ElementwiseGradInferMeta
  kernel :
    func : subtract_grad
  no_need_buffer : x, y
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of subtract. axis must be -1, which stands for NumPy's broadcasting.

- backward_op : multiply_grad
  forward : multiply (Tensor x, Tensor y) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out_grad, int axis=-1)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : ElementwiseGradInferMeta
  kernel :
    func : multiply_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of multiply. axis must be -1, which stands for NumPy's broadcasting.

- backward_op : divide_grad
  forward : divide (Tensor x, Tensor y) -> Tensor(out)
  args : (Tensor x, Tensor y, Tensor out, Tensor out_grad, int axis=-1)
  output : Tensor(x_grad), Tensor(y_grad)
  infer_meta :
    func : DivideGradInferMeta
  kernel :
    func : divide_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of divide. axis must be -1, which stands for NumPy's broadcasting.

- backward_op : relu_grad
  forward : relu (Tensor x) -> Tensor(out)
  args : (Tensor out, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : UnchangedGradInferMeta
  kernel :
    func : relu_grad
  extras : use_onednn, use_cudnn
  dtypes : floats
  doc : >
    The gradient of relu.

- backward_op : batch_norm_grad
  forward : batch_norm (Tensor x, Tensor mean, Tensor variance, Tensor scale, Tensor bias,
            bool is_test, double momentum, double epsilon, str data_format, bool use_global_stats,
            bool trainable_statistics) -> Tensor(out), Tensor(mean_out), Tensor(variance_out),
            Tensor(saved_mean), Tensor(saved_variance), Tensor(reserve_space)
  args : (Tensor x, Tensor scale, Tensor bias, Tensor mean_out, Tensor variance_out,
         Tensor saved_mean, Tensor saved_variance, Tensor reserve_space, Tensor out_grad,
         double momentum=0.9, double epsilon=1e-5, str data_format="NCHW", bool is_test=false,
         bool use_global_stats=false, bool trainable_statistics=false)
  output : Tensor(x_grad), Tensor(scale_grad), Tensor(bias_grad)
  infer_meta :
    func : BatchNormGradInferMeta
  kernel :
    func : batch_norm_grad
  optional : scale, bias, mean_out, variance_out, reserve_space
  no_need_buffer : reserve_space
  extras : use_onednn, use_cudnn
  dtypes : floats
  doc : >
    The gradient of batch_norm. It reads the statistics from saved_mean and saved_variance.

- backward_op : reshape_grad
  forward : reshape (Tensor x, IntArray shape) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : ReshapeGradInferMeta
  kernel :
    func : reshape_grad
    data_type : out_grad
  no_need_buffer : x
  view : (out_grad -> x_grad)
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of reshape.

- backward_op : transpose_grad
  forward : transpose (Tensor x, int[] perm) -> Tensor(out)
  args : (Tensor out_grad, int[] perm)
  output : Tensor(x_grad)
  infer_meta :
    func : TransposeGradInferMeta
  kernel :
    func : transpose_grad
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of transpose.

- backward_op : cast_grad
  forward : cast (Tensor x, DataType dtype) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : CastGradInferMeta
  kernel :
    func : cast_grad
    data_type : out_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of cast.
