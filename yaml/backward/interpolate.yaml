# Gradients of interpolation.

- backward_op : bilinear_interp_grad
  forward : bilinear_interp (Tensor x, str data_format, int out_d, int out_h, int out_w,
            double[] scale, str interp_method, bool align_corners, int align_mode) -> Tensor(output)
  args : (Tensor x, Tensor output_grad, str data_format="NCHW", int out_d=0, int out_h=0,
         int out_w=0, double[] scale={}, str interp_method="bilinear", bool align_corners=true,
         int align_mode=1)
  output : Tensor(x_grad)
  infer_meta :
    func : BilinearInterpGradInferMeta
  kernel :
    func : bilinear_interp_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of bilinear_interp.

- backward_op : nearest_interp_grad
  forward : nearest_interp (Tensor x, str data_format, int out_d, int out_h, int out_w,
            double[] scale, str interp_method, bool align_corners, int align_mode) -> Tensor(output)
  args : (Tensor x, Tensor output_grad, str data_format="NCHW", int out_d=0, int out_h=0,
         int out_w=0, double[] scale={}, str interp_method="nearest", bool align_corners=true,
         int align_mode=1)
  output : Tensor(x_grad)
  infer_meta :
    func : NearestInterpGradInferMeta
  kernel :
    func : nearest_interp_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of nearest_interp.

- backward_op : linear_interp_grad
  forward : linear_interp (Tensor x, str data_format, int out_d, int out_h, int out_w,
            double[] scale, str interp_method, bool align_corners, int align_mode) -> Tensor(output)
  args : (Tensor x, Tensor output_grad, str data_format="NCHW", int out_d=0, int out_h=0,
         int out_w=0, double[] scale={}, str interp_method="linear", bool align_corners=true,
         int align_mode=1)
  output : Tensor(x_grad)
  infer_meta :
    func : LinearInterpGradInferMeta
  kernel :
    func : linear_interp_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of linear_interp.

- backward_op : trilinear_interp_grad
  forward : trilinear_interp (Tensor x, str data_format, int out_d, int out_h, int out_w,
            double[] scale, str interp_method, bool align_corners, int align_mode) -> Tensor(output)
  args : (Tensor x, Tensor output_grad, str data_format="NCHW", int out_d=0, int out_h=0,
         int out_w=0, double[] scale={}, str interp_method="trilinear", bool align_corners=true,
         int align_mode=1)
  output : Tensor(x_grad)
  infer_meta :
    func : TrilinearInterpGradInferMeta
  kernel :
    func : trilinear_interp_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of trilinear_interp.

- backward_op : bicubic_interp_grad
  forward : bicubic_interp (Tensor x, str data_format, int out_d, int out_h, int out_w,
            double[] scale, str interp_method, bool align_corners, int align_mode) -> Tensor(output)
  args : (Tensor x, Tensor output_grad, str data_format="NCHW", int out_d=0, int out_h=0,
         int out_w=0, double[] scale={}, str interp_method="bicubic", bool align_corners=true,
         int align_mode=1)
  output : Tensor(x_grad)
  infer_meta :
    func : BicubicInterpGradInferMeta
  kernel :
    func : bicubic_interp_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of bicubic_interp.

- backward_op : resize_grad
  forward : resize (Tensor x, IntArray sizes, double[] scales, str mode,
            str coordinate_transformation_mode, str nearest_mode, double cubic_coeff_a,
            bool exclude_outside, bool antialias) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, IntArray sizes, double[] scales={}, str mode="nearest",
         str coordinate_transformation_mode="half_pixel", str nearest_mode="round_prefer_floor",
         double cubic_coeff_a=-0.75, bool exclude_outside=false, bool antialias=false)
  output : Tensor(x_grad)
  infer_meta :
    func : ResizeGradInferMeta
  kernel :
    func : resize_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of resize.

- backward_op : grid_sample_grad
  forward : grid_sample (Tensor x, Tensor grid, str mode, str padding_mode, bool align_corners) ->
            Tensor(out)
  args : (Tensor x, Tensor grid, Tensor out_grad, str mode="bilinear", str padding_mode="zeros",
         bool align_corners=true)
  output : Tensor(x_grad), Tensor(grid_grad)
  infer_meta :
    func : GridSampleGradInferMeta
  kernel :
    func : grid_sample_grad
    data_type : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of grid_sample.
