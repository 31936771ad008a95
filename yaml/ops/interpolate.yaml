# Interpolation.

- op : bilinear_interp
  args : (Tensor x, str data_format="NCHW", int out_d=0, int out_h=0, int out_w=0,
         double[] scale={}, str interp_method="bilinear", bool align_corners=true, int align_mode=1)
  output : Tensor(output)
  infer_meta :
    func : BilinearInterpInferMeta
  kernel :
    func : bilinear_interp
  backward : bilinear_interp_grad
  extras : use_onednn, onednn_data_type
  dtypes : floats
  doc : >
    Resizes x, NCHW or NHWC, by scale, which holds one factor or one for each axis, with sizes
    rounded down; without it, to out_h by out_w. Element i of the result lies at i * ratio in x, or
    with align_mode 0 at (i + 0.5) * ratio - 0.5. ratio is 1 / scale, or that of the sizes.
    align_corners overrides both, and makes the first and the last elements coincide. As in Paddle,
    ratio is 0 for a size of 1 if there are two spatial axes, and x is copied if no size changes.
    Paddle's three tensors of sizes are left out.

- op : nearest_interp
  args : (Tensor x, str data_format="NCHW", int out_d=0, int out_h=0, int out_w=0,
         double[] scale={}, str interp_method="nearest", bool align_corners=true, int align_mode=1)
  output : Tensor(output)
  infer_meta :
    func : NearestInterpInferMeta
  kernel :
    func : nearest_interp
  backward : nearest_interp_grad
  extras : use_onednn, onednn_data_type
  dtypes : floats, uint8, int8, int32, int64
  doc : >
    bilinear_interp that takes the element at or before each position, or with align_corners the
    nearest. x has two or three spatial axes. align_mode has no effect.

- op : linear_interp
  args : (Tensor x, str data_format="NCHW", int out_d=0, int out_h=0, int out_w=0,
         double[] scale={}, str interp_method="linear", bool align_corners=true, int align_mode=1)
  output : Tensor(output)
  infer_meta :
    func : LinearInterpInferMeta
  kernel :
    func : linear_interp
  backward : linear_interp_grad
  extras : use_onednn, onednn_data_type
  dtypes : floats
  doc : >
    bilinear_interp over one spatial axis, with out_w.

- op : trilinear_interp
  args : (Tensor x, str data_format="NCHW", int out_d=0, int out_h=0, int out_w=0,
         double[] scale={}, str interp_method="trilinear", bool align_corners=true,
         int align_mode=1)
  output : Tensor(output)
  infer_meta :
    func : TrilinearInterpInferMeta
  kernel :
    func : trilinear_interp
  backward : trilinear_interp_grad
  extras : use_onednn, onednn_data_type
  dtypes : floats
  doc : >
    bilinear_interp over three spatial axes, with out_d too.

- op : bicubic_interp
  args : (Tensor x, str data_format="NCHW", int out_d=0, int out_h=0, int out_w=0,
         double[] scale={}, str interp_method="bicubic", bool align_corners=true, int align_mode=1)
  output : Tensor(output)
  infer_meta :
    func : BicubicInterpInferMeta
  kernel :
    func : bicubic_interp
  backward : bicubic_interp_grad
  extras : use_onednn, onednn_data_type
  dtypes : floats
  doc : >
    bilinear_interp with cubic convolution, whose coefficient is -0.75. Positions are always those
    of align_mode 0.

- op : resize
  args : (Tensor x, IntArray sizes, double[] scales={}, str mode="nearest",
         str coordinate_transformation_mode="half_pixel", str nearest_mode="round_prefer_floor",
         double cubic_coeff_a=-0.75, bool exclude_outside=false, bool antialias=false)
  output : Tensor(out)
  infer_meta :
    func : ResizeInferMeta
  kernel :
    func : resize
  backward : resize_grad
  extras : use_onednn
  dtypes : floats, uint8, int8, int32, int64
  doc : >
    Resizes x to the shape sizes as ONNX's Resize does, with its attributes. mode is nearest, linear
    or cubic. scales holds one factor for each axis and places the samples; by default it is the
    ratio of the shapes. nearest rounds exact positions, and takes a scale for the simple fraction
    that rounds to it, such as 3/5 for 0.6. tf_crop_and_resize is not among the coordinate modes.

- op : grid_sample
  args : (Tensor x, Tensor grid, str mode="bilinear", str padding_mode="zeros",
         bool align_corners=true)
  output : Tensor(out)
  infer_meta :
    func : GridSampleInferMeta
  kernel :
    func : grid_sample
    data_type : x
  backward : grid_sample_grad
  extras : use_onednn
  dtypes : floats
  doc : >
    Samples x, NCHW or NCDHW, at the points of grid, [N, H, W, 2] or [N, D, H, W, 3], whose
    coordinates begin with that of the last axis. -1 and 1 are the centres of the outer pixels, or
    without align_corners their outer edges. mode is bilinear, nearest (half to even) or bicubic
    (coefficient -0.75). padding_mode says what lies outside x: zeros, border or reflection. A NaN
    coordinate gives NaN, and so does an infinite one with reflection.
