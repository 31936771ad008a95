# The gradients of ops/movement.yaml.

- backward_op : concat_grad
  forward : concat (Tensor[] x, int axis=0) -> Tensor(out)
  args : (Tensor[] x, Tensor out_grad, int axis=0)
  output : Tensor[](x_grad){x.size()}
  infer_meta :
    func : ConcatGradInferMeta
  kernel :
    func : concat_grad
    data_type : out_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of concat.

- backward_op : stack_grad
  forward : stack (Tensor[] x, int axis=0) -> Tensor(out)
  args : (Tensor[] x, Tensor out_grad, int axis=0)
  output : Tensor[](x_grad){x.size()}
  infer_meta :
    func : StackGradInferMeta
  kernel :
    func : stack_grad
    data_type : out_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of stack.

- backward_op : split_grad
  forward : split (Tensor x, IntArray sections, int axis=0) -> Tensor[](out)
  args : (Tensor[] out_grad, int axis=0)
  output : Tensor(x_grad)
  infer_meta :
    func : SplitGradInferMeta
  kernel :
    func : split_grad
    data_type : out_grad
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of split.

- backward_op : split_with_num_grad
  forward : split_with_num (Tensor x, int num, int axis=0) -> Tensor[](out)
  args : (Tensor[] out_grad, int axis=0)
  output : Tensor(x_grad)
  infer_meta :
    func : SplitGradInferMeta
  kernel :
    func : split_with_num_grad
    data_type : out_grad
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of split_with_num.

- backward_op : slice_grad
  forward : slice (Tensor input, int64_t[] axes, IntArray starts, IntArray ends,
             int64_t[] infer_flags={}, int64_t[] decrease_axis={}) -> Tensor(out)
  args : (Tensor input, Tensor out_grad, int64_t[] axes, IntArray starts, IntArray ends,
          int64_t[] infer_flags={}, int64_t[] decrease_axis={})
  output : Tensor(input_grad)
  infer_meta :
    func : SliceGradInferMeta
  kernel :
    func : slice_grad
    data_type : out_grad
  no_need_buffer : input
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of slice.

- backward_op : strided_slice_grad
  forward : strided_slice (Tensor x, int[] axes, IntArray starts, IntArray ends,
             IntArray strides) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, int[] axes, IntArray starts, IntArray ends, IntArray strides)
  output : Tensor(x_grad)
  infer_meta :
    func : StridedSliceGradInferMeta
  kernel :
    func : strided_slice_grad
    data_type : out_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of strided_slice.

- backward_op : pad_grad
  forward : pad (Tensor x, int[] paddings, Scalar pad_value=0) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, int[] paddings, Scalar pad_value=0)
  output : Tensor(x_grad)
  infer_meta :
    func : PadGradInferMeta
  kernel :
    func : pad_grad
    data_type : out_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of pad.

- backward_op : pad3d_grad
  forward : pad3d (Tensor x, IntArray paddings, str mode="constant", double pad_value=0.0,
             str data_format="NCDHW") -> Tensor(out)
  args : (Tensor x, Tensor out_grad, IntArray paddings, str mode="constant", double pad_value=0.0,
          str data_format="NCDHW")
  output : Tensor(x_grad)
  infer_meta :
    func : Pad3dGradInferMeta
  kernel :
    func : pad3d_grad
    data_type : out_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of pad3d.

- backward_op : expand_grad
  forward : expand (Tensor x, IntArray shape={}) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, IntArray shape={})
  output : Tensor(x_grad)
  infer_meta :
    func : ExpandGradInferMeta
  kernel :
    func : expand_grad
    data_type : out_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of expand.

- backward_op : tile_grad
  forward : tile (Tensor x, IntArray repeat_times={}) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, IntArray repeat_times={})
  output : Tensor(x_grad)
  infer_meta :
    func : TileGradInferMeta
  kernel :
    func : tile_grad
    data_type : out_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of tile.

- backward_op : flip_grad
  forward : flip (Tensor x, int[] axis) -> Tensor(out)
  args : (Tensor out_grad, int[] axis)
  output : Tensor(x_grad)
  infer_meta :
    func : FlipGradInferMeta
  kernel :
    func : flip_grad
    data_type : out_grad
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of flip.

- backward_op : roll_grad
  forward : roll (Tensor x, IntArray shifts={}, int64_t[] axis={}) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, IntArray shifts={}, int64_t[] axis={})
  output : Tensor(x_grad)
  infer_meta :
    func : RollGradInferMeta
  kernel :
    func : roll_grad
    data_type : out_grad
  no_need_buffer : x
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of roll.

- backward_op : squeeze_grad
  forward : squeeze (Tensor x, IntArray axis={}) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, IntArray axis={})
  output : Tensor(x_grad)
  infer_meta :
    func : SqueezeGradInferMeta
  kernel :
    func : squeeze_grad
    data_type : out_grad
  no_need_buffer : x
  view : (out_grad -> x_grad)
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of squeeze.

- backward_op : unsqueeze_grad
  forward : unsqueeze (Tensor x, IntArray axis={}) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, IntArray axis={})
  output : Tensor(x_grad)
  infer_meta :
    func : UnsqueezeGradInferMeta
  kernel :
    func : unsqueeze_grad
    data_type : out_grad
  no_need_buffer : x
  view : (out_grad -> x_grad)
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of unsqueeze.

- backward_op : flatten_grad
  forward : flatten (Tensor x, int start_axis=1, int stop_axis=1) -> Tensor(out)
  args : (Tensor x, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : ReshapeGradInferMeta
  kernel :
    func : flatten_grad
    data_type : out_grad
  no_need_buffer : x
  view : (out_grad -> x_grad)
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of flatten.

- backward_op : shuffle_channel_grad
  forward : shuffle_channel (Tensor x, int group=1) -> Tensor(out)
  args : (Tensor out_grad, int group=1)
  output : Tensor(x_grad)
  infer_meta :
    func : ShuffleChannelGradInferMeta
  kernel :
    func : shuffle_channel_grad
    data_type : out_grad
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of shuffle_channel.

- backward_op : assign_grad
  forward : assign (Tensor x) -> Tensor(out)
  args : (Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : AssignGradInferMeta
  kernel :
    func : assign_grad
    data_type : out_grad
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of assign.
