# Products with their bias, residual and activation, as in programs that Paddle has fused.

- op : fc
  args : (Tensor input, Tensor w, Tensor bias, int in_num_col_dims=1, str activation_type="",
         bool padding_weights=false)
  output : Tensor(out)
  infer_meta :
    func : FcInferMeta
  kernel :
    func : fc
  optional : bias
  extras : use_onednn, use_quantizer, fuse_activation, fuse_alpha, fuse_beta, force_fp32_output,
           onednn_data_type, Scale_in, Scale_weights, Scale_out, use_cudnn, allow_tf32
  tags : unsigned_zeros
  dtypes : floats, uint8, int8
  doc : >
    activation(input @ w + bias), where the first in_num_col_dims axes of input are its rows. bias
    is [N] or [1, N]. activation_type is another way to give fuse_activation. With padding_weights,
    the last 4 rows and columns of w are padding.

- op : fused_matmul
  args : (Tensor x, Tensor y, Tensor residual_data, bool trans_x=false, bool trans_y=false,
         double matmul_alpha=1.0, double fused_output_scale=1.0, int[] fused_reshape_x={},
         int[] fused_transpose_x={}, int[] fused_reshape_y={}, int[] fused_transpose_y={},
         int[] fused_reshape_out={}, int[] fused_transpose_out={})
  output : Tensor(out)
  infer_meta :
    func : FusedMatmulInferMeta
  kernel :
    func : fused_matmul
  optional : residual_data
  extras : use_onednn, fuse_activation, fuse_alpha, fuse_beta, force_fp32_output, onednn_data_type,
           Scale_in, Scale_weights, Scale_out, Scale_in_eltwise
  dtypes : floats, uint8, int8
  doc : >
    activation(matmul_alpha * matmul(x, y) + residual_data) * fused_output_scale. x and y are first
    reshaped and then transposed, and the result is transposed and then reshaped, wherever those
    lists are not empty. residual_data broadcasts to the product. The activation and the precision,
    which are arguments in Paddle, are extras here; its scale_x and scale_y are Scale_in and
    Scale_weights.

- op : fused_conv2d
  args : (Tensor input, Tensor filter, Tensor bias, Tensor residual_param, int[] strides={1, 1},
         int[] paddings={0, 0}, str padding_algorithm="EXPLICIT", int[] dilations={1, 1},
         int groups=1, str data_format="NCHW", bool fuse_residual_connection=false)
  output : Tensor(output)
  infer_meta :
    func : FusedConv2DInferMeta
  kernel :
    func : fused_conv2d
  optional : bias, residual_param
  spatial_rank : 2
  extras : use_onednn, is_test, fuse_activation, fuse_alpha, fuse_beta, force_fp32_output,
           onednn_data_type, Scale_in, Scale_weights, Scale_out, Scale_in_eltwise, conv_algorithm
  dtypes : floats, uint8, int8
  doc : >
    conv2d with its Bias and ResidualData as inputs. residual_param is added whenever it is given;
    fuse_residual_connection only demands it. The activation and the precision, which are arguments
    in Paddle, are extras here.

- op : fused_conv3d
  args : (Tensor input, Tensor filter, Tensor bias, Tensor residual_param, int[] strides={1, 1, 1},
         int[] paddings={0, 0, 0}, str padding_algorithm="EXPLICIT", int[] dilations={1, 1, 1},
         int groups=1, str data_format="NCDHW", bool fuse_residual_connection=false)
  output : Tensor(output)
  infer_meta :
    func : FusedConv3DInferMeta
  kernel :
    func : fused_conv3d
  optional : bias, residual_param
  spatial_rank : 3
  extras : use_onednn, is_test, fuse_activation, fuse_alpha, fuse_beta, force_fp32_output,
           onednn_data_type
  dtypes : floats
  doc : >
    conv3d with its Bias and ResidualData as inputs. residual_param is added whenever it is given;
    fuse_residual_connection only demands it. The activation and the precision, which are arguments
    in Paddle, are extras here.
