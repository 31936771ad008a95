# The operators of quantized models. An integer q stands for (q - zero_point) * scale. Scales are
# float32, and a zero point has the dtype of its integers; an absent one is 0.

- op : quantize_affine
  args : (Tensor x, Tensor scale, Tensor zero_point, int axis=1)
  output : Tensor(out)
  infer_meta :
    func : QuantizeAffineInferMeta
  kernel :
    func : quantize_affine
    data_type : x
  own_dtype : zero_point
  extras : use_onednn
  dtypes : float16, bfloat16, float32
  doc : >
    x / scale in float32, rounded half to even, plus zero_point, and saturated to its dtype, int8 or
    uint8. NaN gives the lowest value. scale and zero_point each hold one value, or one for each
    index of axis.

- op : dequantize_affine
  args : (Tensor x, Tensor scale, Tensor zero_point, int axis=1)
  output : Tensor(out)
  infer_meta :
    func : DequantizeAffineInferMeta
  kernel :
    func : dequantize_affine
    data_type : x
  optional : zero_point
  own_dtype : scale
  extras : use_onednn
  dtypes : uint8, int8
  doc : >
    (x - zero_point) * scale as float32. scale is float32. It and zero_point each hold one value, or
    one for each index of axis.

- op : dynamic_quantize
  args : (Tensor x)
  output : Tensor(out), Tensor(scale), Tensor(zero_point)
  infer_meta :
    func : DynamicQuantizeInferMeta
  kernel :
    func : dynamic_quantize
  extras : use_onednn
  dtypes : float16, bfloat16, float32
  doc : >
    quantize_affine to uint8, with the float32 scale and the zero point that spread its 256 values
    over the range of x and 0. The scale is 1 if that range is a point, and NaN if x holds a NaN.

- op : quantized_matmul
  args : (Tensor x, Tensor weight, Tensor x_zero_point, Tensor weight_zero_point, Tensor x_scale,
         Tensor weight_scale, Tensor bias, Tensor residual, Tensor residual_scale,
         Tensor residual_zero_point, Tensor product_scale, Tensor product_zero_point,
         Tensor out_scale, Tensor out_zero_point)
  output : Tensor(out)
  infer_meta :
    func : QuantizedMatmulInferMeta
  kernel :
    func : quantized_matmul
    data_type : x
  optional : x_zero_point, weight_zero_point, x_scale, weight_scale, bias, residual, residual_scale,
             residual_zero_point, product_scale, product_zero_point, out_scale, out_zero_point
  own_dtype : x_scale, weight_scale, bias, residual_scale, product_scale, out_scale
  extras : use_onednn, fuse_activation, fuse_alpha, fuse_beta
  dtypes : uint8, int8
  doc : >
    The exact sums of (x - x_zero_point) @ (weight - weight_zero_point), for int8 or uint8 operands.
    Without weight_scale they are the result, as int32. With it, they are multiplied by x_scale and
    weight_scale, and the float32 or float64 bias is added. That is rounded to the values of
    product_scale and product_zero_point, if given. The dequantized residual, of the result's shape,
    is added, and the activation applied. The result is float32, or with out_scale and
    out_zero_point is quantized from float64. Each column has its bias, and may have its own
    weight_scale and weight_zero_point; the other parameters hold one value.

- op : quantized_conv
  args : (Tensor x, Tensor weight, Tensor x_zero_point, Tensor weight_zero_point, Tensor x_scale,
         Tensor weight_scale, Tensor bias, Tensor residual, Tensor residual_scale,
         Tensor residual_zero_point, Tensor product_scale, Tensor product_zero_point,
         Tensor out_scale, Tensor out_zero_point, int[] strides={1, 1}, int[] paddings={0, 0},
         str padding_algorithm="EXPLICIT", int[] dilations={1, 1}, int groups=1,
         str data_format="NCHW")
  output : Tensor(out)
  infer_meta :
    func : QuantizedConvInferMeta
  kernel :
    func : quantized_conv
    data_type : x
  optional : x_zero_point, weight_zero_point, x_scale, weight_scale, bias, residual, residual_scale,
             residual_zero_point, product_scale, product_zero_point, out_scale, out_zero_point
  own_dtype : x_scale, weight_scale, bias, residual_scale, product_scale, out_scale
  extras : use_onednn, fuse_activation, fuse_alpha, fuse_beta
  dtypes : uint8, int8
  doc : >
    As quantized_matmul, for the convolution that conv1d, conv2d or conv3d computes, with output
    channels in place of columns. The padding stands for 0.

- op : quantized_add
  args : (Tensor x, Tensor x_scale, Tensor x_zero_point, Tensor y, Tensor y_scale,
         Tensor y_zero_point, Tensor out_scale, Tensor out_zero_point)
  output : Tensor(out)
  infer_meta :
    func : QuantizedAddInferMeta
  kernel :
    func : quantized_add
    data_type : x
  optional : x_zero_point, y, y_scale, y_zero_point
  own_dtype : x_scale, y_scale, out_scale
  extras : use_onednn, fuse_activation, fuse_alpha, fuse_beta
  dtypes : uint8, int8
  doc : >
    Dequantizes x and y, which have one shape, adds them and applies the activation in float64, and
    quantizes that. Without y, it only changes the scale and zero point of x. Each parameter holds
    one value.

- op : quantized_pool2d
  args : (Tensor x, Tensor x_scale, Tensor x_zero_point, Tensor out_scale, Tensor out_zero_point,
         IntArray kernel_size={}, int[] strides={}, int[] paddings={0, 0}, bool ceil_mode=false,
         bool exclusive=true, str data_format="NCHW", bool global_pooling=false,
         bool adaptive=false, str padding_algorithm="EXPLICIT")
  output : Tensor(out)
  infer_meta :
    func : QuantizedPool2DInferMeta
  kernel :
    func : quantized_pool2d
    data_type : x
  optional : x_zero_point
  own_dtype : x_scale, out_scale
  spatial_rank : 2
  default_from : (kernel_size -> strides)
  extras : use_onednn
  dtypes : uint8, int8
  doc : >
    The averages that pool2d takes of the dequantized x, from exact sums, and quantized from
    float64. Each parameter holds one value. pool2d itself takes the maxima of integers.
