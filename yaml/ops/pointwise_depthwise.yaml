# The first two layers of MobileNet's blocks.

- op : pointwise_depthwise_conv2d
  args : (Tensor input, Tensor pointwise_filter, Tensor pointwise_bias, Tensor filter, Tensor bias,
         int[] strides={1, 1}, int[] paddings={0, 0}, str padding_algorithm="EXPLICIT",
         str data_format="NCHW", str pointwise_activation="", str activation="")
  output : Tensor(out)
  infer_meta :
    func : PointwiseDepthwiseConv2dInferMeta
  kernel :
    func : pointwise_depthwise_conv2d
  optional : pointwise_bias, bias
  spatial_rank : 2
  extras : use_onednn
  dtypes : floats
  doc : >
    conv2d with pointwise_filter [C, input channels, 1, 1], and then a depthwise convolution with
    filter [C, 1, height, width], to which the strides and paddings belong. Each adds its
    bias and applies its activation, which is empty, relu, relu6, hard_swish, swish or gelu.
