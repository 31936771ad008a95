# Operators that copy or view elements by position.

- op : concat
  args : (Tensor[] x, int axis=0)
  output : Tensor(out)
  infer_meta :
    func : ConcatInferMeta
  kernel :
    func : concat
    data_type : x
  backward : concat_grad
  extras : use_onednn, use_quantizer
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    The tensors of x joined along axis. They have one dtype, and the same sizes on the other axes.

- op : stack
  args : (Tensor[] x, int axis=0)
  output : Tensor(out)
  infer_meta :
    func : StackInferMeta
  kernel :
    func : stack
    data_type : x
  backward : stack_grad
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    The tensors of x, which have one shape and dtype, joined along a new axis.

- op : split
  args : (Tensor x, IntArray sections, int axis=0)
  output : Tensor[](out){sections.size()}
  infer_meta :
    func : SplitInferMeta
  kernel :
    func : split
  backward : split_grad
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    Copies of consecutive parts of x along axis, whose sizes are sections. One -1 stands for the
    size that is left.

- op : split_with_num
  args : (Tensor x, int num, int axis=0)
  output : Tensor[](out){num}
  infer_meta :
    func : SplitWithNumInferMeta
  kernel :
    func : split_with_num
  backward : split_with_num_grad
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    Copies of num equal parts of x along axis.

- op : slice
  args : (Tensor input, int64_t[] axes, IntArray starts, IntArray ends, int64_t[] infer_flags={},
          int64_t[] decrease_axis={})
  output : Tensor(out)
  infer_meta :
    func : SliceInferMeta
  kernel :
    func : slice
  backward : slice_grad
  extras : use_onednn
  tags : exact, identity_if_unchanged
  dtypes : floats, integers, bool
  doc : >
    A copy of input[start:end] on each of axes, with Python's rules for negative and excessive
    bounds. The axes in decrease_axis must be left with size 1, and are dropped. On such an axis,
    start -1 and end 0 with an infer_flags entry of -1 is how Paddle spells the last element;
    infer_flags has no other effect.

- op : strided_slice
  args : (Tensor x, int[] axes, IntArray starts, IntArray ends, IntArray strides)
  output : Tensor(out)
  infer_meta :
    func : StridedSliceInferMeta
  kernel :
    func : strided_slice
  backward : strided_slice_grad
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    A copy of x[start:end:stride] on each of axes, with Python's rules.

- op : pad
  args : (Tensor x, int[] paddings, Scalar pad_value=0)
  output : Tensor(out)
  infer_meta :
    func : PadInferMeta
  kernel :
    func : pad
  backward : pad_grad
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    x with a border of pad_value. paddings holds the widths before and after the first axis, then
    the second, and so on. A negative width crops.

- op : pad3d
  args : (Tensor x, IntArray paddings, str mode="constant", double pad_value=0.0,
          str data_format="NCDHW")
  output : Tensor(out)
  infer_meta :
    func : Pad3dInferMeta
  kernel :
    func : pad3d
  backward : pad3d_grad
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    A 5-d x with a border on its spatial axes. paddings is [left, right, top, bottom, front, back],
    so the width comes first. mode is constant, reflect (the edge is not repeated), replicate or
    circular. With constant, a negative width crops. data_format is NCDHW or NDHWC.

- op : expand
  args : (Tensor x, IntArray shape={})
  output : Tensor(out)
  infer_meta :
    func : ExpandInferMeta
  kernel :
    func : expand
  backward : expand_grad
  extras : use_onednn
  tags : exact, identity_if_unchanged
  dtypes : floats, integers, bool
  doc : >
    A copy of x broadcast to shape. A -1 keeps the size that x has there.

- op : tile
  args : (Tensor x, IntArray repeat_times={})
  output : Tensor(out)
  infer_meta :
    func : TileInferMeta
  kernel :
    func : tile
  backward : tile_grad
  extras : use_onednn
  tags : exact, identity_if_unchanged
  dtypes : floats, integers, bool
  doc : >
    x repeated along each axis, as numpy.tile repeats.

- op : flip
  args : (Tensor x, int[] axis)
  output : Tensor(out)
  infer_meta :
    func : FlipInferMeta
  kernel :
    func : flip
  backward : flip_grad
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    A copy of x with each listed axis reversed.

- op : roll
  args : (Tensor x, IntArray shifts={}, int64_t[] axis={})
  output : Tensor(out)
  infer_meta :
    func : RollInferMeta
  kernel :
    func : roll
  backward : roll_grad
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    x rotated by shifts[i] places along axis[i]. With no axis, one shift rotates the flattened x.

- op : squeeze
  args : (Tensor x, IntArray axis={})
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : SqueezeInferMeta
  kernel :
    func : squeeze
  backward : squeeze_grad
  view : (x -> out)
  extras : use_onednn
  tags : reshape, exact, identity_if_unchanged
  dtypes : floats, integers, bool
  doc : >
    x without those of the listed axes that have size 1. An empty list stands for all axes. The
    result shares x's memory where it can.

- op : unsqueeze
  args : (Tensor x, IntArray axis={})
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : UnsqueezeInferMeta
  kernel :
    func : unsqueeze
  backward : unsqueeze_grad
  view : (x -> out)
  extras : use_onednn
  tags : reshape, exact, identity_if_unchanged
  dtypes : floats, integers, bool
  doc : >
    x with new axes of size 1. They are inserted one after the other, so each position refers to the
    shape so far. The result shares x's memory where it can.

- op : flatten
  args : (Tensor x, int start_axis=1, int stop_axis=1)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : FlattenInferMeta
  kernel :
    func : flatten
  backward : flatten_grad
  view : (x -> out)
  extras : use_onednn
  tags : reshape, exact, identity_if_unchanged
  dtypes : floats, integers, bool
  doc : >
    x with the axes from start_axis to stop_axis, both included, merged into one. A 0-d x, with axes
    of 0 or -1, becomes 1-d. The result shares x's memory where it can.

- op : shuffle_channel
  args : (Tensor x, int group=1)
  output : Tensor(out)
  infer_meta :
    func : ShuffleChannelInferMeta
  kernel :
    func : shuffle_channel
  backward : shuffle_channel_grad
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    ShuffleNet's channel shuffle: axis 1 is cut into group equal parts, which are interleaved.

- op : assign
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : AssignInferMeta
  kernel :
    func : assign
  backward : assign_grad
  extras : use_onednn
  tags : exact, identity_if_unchanged
  dtypes : floats, integers, bool
  doc : >
    A copy of x.

- op : fused_transpose
  args : (Tensor x, int[] axis={}, int[] fused_squeeze2_axes={}, int[] fused_unsqueeze2_axes={},
          int[] fused_reshape2_shape={}, float scale=1.0, float shift=0.0, str output_data_type="")
  output : Tensor(out)
  infer_meta :
    func : FusedTransposeInferMeta
  kernel :
    func : fused_transpose
  extras : use_onednn
  dtypes : floats, uint8, int8
  doc : >
    squeeze, transpose by axis, and then unsqueeze or reshape, with an optional change of scale and
    dtype. output_data_type is fp32, bf16, int8, uint8, or empty for that of x. fp32 dequantizes, as
    (x - shift) * scale; the others give x * scale + shift. shift is a whole number. Integer results
    are rounded to even and saturate, and NaN becomes 0.
