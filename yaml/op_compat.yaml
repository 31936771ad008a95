# The names under which legacy kernels and .pdmodel files know our operators, where spelling does not
# tell. `migrate` and the model reader use them. `scalar` and `int_array` name the inputs that may
# stand in for an attribute. Some entries are for operators that only the reader lowers.

- op : add (elementwise_add)
  backward : add_grad (elementwise_add_grad)

- op : increment
  attrs : {value : step}

- op : subtract (elementwise_sub)
  backward : subtract_grad (elementwise_sub_grad)

- op : multiply (elementwise_mul)
  backward : multiply_grad (elementwise_mul_grad)

- op : divide (elementwise_div)
  backward : divide_grad (elementwise_div_grad)

- op : matmul (matmul_v2)
  backward : matmul_grad (matmul_v2_grad)
  attrs : {transpose_x : trans_x, transpose_y : trans_y}

- op : reshape (reshape2)
  backward : reshape_grad (reshape2_grad)
  int_array :
    shape : {tensor_name : Shape, tensors_name : ShapeTensor}

- op : transpose (transpose2)
  backward : transpose_grad (transpose2_grad)
  attrs : {perm : axis}

- op : batch_norm
  backward : batch_norm_grad
  outputs : {out : Y}
  attrs : {data_format : data_layout}

- op : conv2d_transpose
  backward : conv2d_transpose_grad
  inputs : {x : Input}

- op : depthwise_conv2d_transpose
  inputs : {x : Input}

- op : conv2d_transpose_bias
  inputs : {x : Input}

- op : fused_conv2d
  inputs : {residual_param : ResidualData}

- op : fused_conv3d
  inputs : {residual_param : ResidualData}

- op : pool2d
  attrs : {kernel_size : ksize}
  backward : pool2d_grad

- op : pool3d
  attrs : {kernel_size : ksize}
  backward : pool3d_grad

- op : matmul_with_flatten (mul)
  backward : matmul_with_flatten_grad (mul_grad)

- op : legacy_matmul (matmul)
  backward : legacy_matmul_grad (matmul_grad)
  attrs : {transpose_x : transpose_X, transpose_y : transpose_Y}

- op : fused_matmul
  attrs : {fused_reshape_x : fused_reshape_X, fused_transpose_x : fused_transpose_X,
           fused_reshape_y : fused_reshape_Y, fused_transpose_y : fused_transpose_Y,
           fused_reshape_out : fused_reshape_Out, fused_transpose_out : fused_transpose_Out}

- op : quantize
  attrs : {scale : Scale, shift : Shift}

- op : dequantize
  attrs : {scale : Scale, shift : Shift}

- op : requantize
  attrs : {scale_in : Scale_in, scale_out : Scale_out, shift_in : Shift_in, shift_out : Shift_out}

- op : cross_entropy_with_softmax (softmax_with_cross_entropy)
  backward : cross_entropy_with_softmax_grad (softmax_with_cross_entropy_grad)
  inputs : {input : Logits}

- op : trunc
  backward : trunc_grad
  inputs : {input : X}

- op : gaussian (gaussian_random)
  int_array :
    shape : {tensor_name : ShapeTensor, tensors_name : ShapeTensorList}

- op : cast
  attrs : {dtype : out_dtype}

- op : maximum (elementwise_max)
  backward : maximum_grad (elementwise_max_grad)

- op : minimum (elementwise_min)
  backward : minimum_grad (elementwise_min_grad)

- op : remainder (elementwise_mod)

- op : floor_divide (elementwise_floordiv)

- op : add_n (sum)
  inputs : {inputs : X}

- op : isnan (isnan_v2)

- op : isinf (isinf_v2)

- op : isfinite (isfinite_v2)

- op : hardswish (hard_swish)
  backward : hardswish_grad (hard_swish_grad)

- op : hardsigmoid (hard_sigmoid)
  backward : hardsigmoid_grad (hard_sigmoid_grad)

- op : hardshrink (hard_shrink)
  backward : hardshrink_grad (hard_shrink_grad)

- op : hardtanh (brelu)
  backward : hardtanh_grad (brelu_grad)

- op : leaky_relu
  attrs : {negative_slope : alpha}

- op : softshrink
  attrs : {threshold : lambda}

- op : pow
  attrs : {y : factor}
  scalar :
    y : {tensor_name : FactorTensor}

- op : scale
  scalar :
    scale : {tensor_name : ScaleTensor}
    bias : {tensor_name : BiasTensor}

- op : clip
  scalar :
    min : {tensor_name : Min}
    max : {tensor_name : Max}

- op : dropout
  inputs : {seed_tensor : Seed}
  attrs : {p : dropout_prob, mode : dropout_implementation}

- op : sum (reduce_sum)
  backward : sum_grad (reduce_sum_grad)
  attrs : {axis : dim, keepdim : keep_dim, dtype : out_dtype}

- op : mean (reduce_mean)
  backward : mean_grad (reduce_mean_grad)
  attrs : {axis : dim, keepdim : keep_dim}

- op : max (reduce_max)
  backward : max_grad (reduce_max_grad)
  attrs : {axis : dim, keepdim : keep_dim}

- op : min (reduce_min)
  backward : min_grad (reduce_min_grad)
  attrs : {axis : dim, keepdim : keep_dim}

- op : prod (reduce_prod)
  backward : prod_grad (reduce_prod_grad)
  attrs : {axis : dim, keepdim : keep_dim}

- op : all (reduce_all)
  attrs : {axis : dim, keepdim : keep_dim}
  int_array :
    axis : {tensor_name : AxisTensor, tensors_name : AxisTensorList}

- op : any (reduce_any)
  attrs : {axis : dim, keepdim : keep_dim}
  int_array :
    axis : {tensor_name : AxisTensor, tensors_name : AxisTensorList}

- op : mean_all (mean)
  backward : mean_all_grad (mean_grad)

- op : argmax (arg_max)

- op : argmin (arg_min)

- op : topk (top_k_v2)
  backward : topk_grad (top_k_v2_grad)
  scalar :
    k : {tensor_name : K}

- op : group_norm
  attrs : {data_format : data_layout}

- op : nearest_interp (nearest_interp_v2)
  backward : nearest_interp_grad (nearest_interp_v2_grad)
  inputs : {scale_tensor : Scale}
  attrs : {data_format : data_layout}

- op : linear_interp (linear_interp_v2)
  backward : linear_interp_grad (linear_interp_v2_grad)
  inputs : {scale_tensor : Scale}
  attrs : {data_format : data_layout}

- op : bilinear_interp (bilinear_interp_v2)
  backward : bilinear_interp_grad (bilinear_interp_v2_grad)
  inputs : {scale_tensor : Scale}
  attrs : {data_format : data_layout}

- op : trilinear_interp (trilinear_interp_v2)
  backward : trilinear_interp_grad (trilinear_interp_v2_grad)
  inputs : {scale_tensor : Scale}
  attrs : {data_format : data_layout}

- op : bicubic_interp (bicubic_interp_v2)
  backward : bicubic_interp_grad (bicubic_interp_v2_grad)
  inputs : {scale_tensor : Scale}
  attrs : {data_format : data_layout}

- op : legacy_nearest_interp (nearest_interp)
  inputs : {scale_tensor : Scale}
  attrs : {data_format : data_layout}

- op : legacy_bilinear_interp (bilinear_interp)
  inputs : {scale_tensor : Scale}
  attrs : {data_format : data_layout}

- op : full (fill_constant)
  scalar :
    value : {tensor_name : ValueTensor}
  int_array :
    shape : {tensor_name : ShapeTensor, tensors_name : ShapeTensorList}

- op : full_like (fill_any_like)

- op : full_batch_size_like (fill_constant_batch_size_like)

- op : assign_value
  int_array :
    values : {tensor_name : ValuesTensor}

- op : arange (range)

- op : numel (size)
  inputs : {x : Input}

- op : one_hot (one_hot_v2)
  attrs : {num_classes : depth}
  scalar :
    num_classes : {tensor_name : depth_tensor}

- op : flatten (flatten_contiguous_range)
  backward : flatten_grad (flatten_contiguous_range_grad)

- op : squeeze (squeeze2)
  backward : squeeze_grad (squeeze2_grad)
  attrs : {axis : axes}

- op : unsqueeze (unsqueeze2)
  backward : unsqueeze_grad (unsqueeze2_grad)
  attrs : {axis : axes}
  int_array :
    axis : {tensor_name : AxesTensor, tensors_name : AxesTensorList}

- op : expand (expand_v2)
  backward : expand_grad (expand_v2_grad)
  int_array :
    shape : {tensor_name : Shape, tensors_name : expand_shapes_tensor}

- op : expand_as (expand_as_v2)
  backward : expand_as_grad (expand_as_v2_grad)

- op : tile
  int_array :
    repeat_times : {tensor_name : RepeatTimes, tensors_name : repeat_times_tensor}

- op : concat
  scalar :
    axis : {tensor_name : AxisTensor}

- op : split
  scalar :
    axis : {tensor_name : AxisTensor}
  int_array :
    sections : {tensors_name : SectionsTensorList}

- op : slice
  int_array :
    starts : {tensor_name : StartsTensor, tensors_name : StartsTensorList}
    ends : {tensor_name : EndsTensor, tensors_name : EndsTensorList}

- op : strided_slice
  inputs : {x : Input}
  int_array :
    starts : {tensor_name : StartsTensor, tensors_name : StartsTensorList}
    ends : {tensor_name : EndsTensor, tensors_name : EndsTensorList}
    strides : {tensor_name : StridesTensor, tensors_name : StridesTensorList}

- op : pad3d
  attrs : {pad_value : value}
  int_array :
    paddings : {tensor_name : Paddings}

- op : roll
  int_array :
    shifts : {tensor_name : ShiftsTensor}

- op : gather
  scalar :
    axis : {tensor_name : Axis}

- op : index_select
  attrs : {axis : dim}

- op : take_along_axis
  inputs : {arr : Input, indices : Index}
  outputs : {out : Result}
  attrs : {axis : Axis}

- op : put_along_axis
  inputs : {arr : Input, indices : Index, values : Value}
  outputs : {out : Result}
  attrs : {axis : Axis, reduce : Reduce, include_self : Include_self}

- op : embedding (lookup_table_v2)
  backward : embedding_grad (lookup_table_v2_grad)
  inputs : {x : Ids, weight : W}
  attrs : {sparse : is_sparse}

- op : einsum
  inputs : {x : Operands}

- op : amax (reduce_amax)
  attrs : {axis : dim, keepdim : keep_dim}
  int_array :
    axis : {tensor_name : AxisTensor, tensors_name : AxisTensorList}

- op : amin (reduce_amin)
  attrs : {axis : dim, keepdim : keep_dim}
  int_array :
    axis : {tensor_name : AxisTensor, tensors_name : AxisTensorList}

- op : max_pool2d_with_index
  attrs : {kernel_size : ksize}

- op : linspace
  inputs : {number : Num}

- op : meshgrid
  inputs : {inputs : X}

- op : set_value
  inputs : {x : Input}
  int_array :
    starts : {tensors_name : StartsTensorList}
    ends : {tensors_name : EndsTensorList}
    steps : {tensors_name : StepsTensorList}

- op : rnn
  inputs : {x : Input}
  outputs : {dropout_state_out : DropoutState}

- op : uniform (uniform_random)
  int_array :
    shape : {tensor_name : ShapeTensor, tensors_name : ShapeTensorList}

- op : nonzero (where_index)

- op : unique
  outputs : {inverse : Index}

- op : grid_sample (grid_sampler)
  backward : grid_sample_grad (grid_sampler_grad)

- op : affine_grid
  inputs : {input : Theta}
  int_array :
    output_shape : {tensor_name : OutputShape}

- op : roi_align
  inputs : {boxes : ROIs, boxes_num : RoisNum}

- op : det (determinant)
  inputs : {x : Input}
