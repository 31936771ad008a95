# Gradients of the operators that have no `backward`, in terms of other operators: the fused
# operators, and the gradient operators, for second order. An entry has one of:
#
#   formula    steps that run in place of the operator while a gradient is recorded
#   gradients  an expression for each input, in which NAME_grad is the cotangent of the output NAME.
#              An input that is left out has the gradient zero.
#
# Expressions are Python, limited to arithmetic, conditions, lists, indexing, .shape, .ndim, .dtype
# and calls. They see the arguments, and `attrs` for all attributes; a formula also sees the extras
# and its earlier steps. They may call an operator, `same` (this one), `forward` (its forward
# operator) or a function of phi_kernels/autograd/helpers.py.

- composite : full_like, floor_divide, ceil_grad, floor_grad, round_grad, sign_grad, trunc_grad
  gradients : {}

# Fused operators.

- composite : fused_conv2d
  formula :
    output : conv2d(input, filter, strides, paddings, padding_algorithm, dilations, groups,
                    data_format, Bias=bias, ResidualData=residual_param,
                    fuse_activation=fuse_activation, fuse_alpha=fuse_alpha, fuse_beta=fuse_beta,
                    force_fp32_output=force_fp32_output, onednn_data_type=onednn_data_type)

- composite : pointwise_depthwise_conv2d
  formula :
    wide : conv2d(input, pointwise_filter, data_format=data_format, Bias=pointwise_bias,
                  fuse_activation=pointwise_activation)
    out : conv2d(wide, filter, strides, paddings, padding_algorithm, [1, 1], filter.shape[0],
                 data_format, Bias=bias, fuse_activation=activation)

- composite : fused_conv3d
  formula :
    output : conv3d(input, filter, strides, paddings, padding_algorithm, groups, dilations,
                    data_format, Bias=bias, ResidualData=residual_param,
                    fuse_activation=fuse_activation, fuse_alpha=fuse_alpha, fuse_beta=fuse_beta,
                    force_fp32_output=force_fp32_output, onednn_data_type=onednn_data_type)

- composite : conv2d_transpose_bias
  formula :
    out : conv2d_transpose(x, filter, **attrs, Bias=bias, fuse_activation=fuse_activation,
                           fuse_alpha=fuse_alpha, fuse_beta=fuse_beta,
                           force_fp32_output=force_fp32_output, onednn_data_type=onednn_data_type)

- composite : fc
  formula :
    product : matmul_with_flatten(input, without_padding(w, padding_weights), in_num_col_dims,
                                  force_fp32_output=force_fp32_output,
                                  onednn_data_type=onednn_data_type)
    out : activate(add_bias(product, bias), activation_type or fuse_activation, fuse_alpha,
                   fuse_beta)

- composite : fused_matmul
  formula :
    product : matmul(arrange(x, fused_reshape_x, fused_transpose_x),
                     arrange(y, fused_reshape_y, fused_transpose_y), trans_x, trans_y,
                     force_fp32_output=force_fp32_output, onednn_data_type=onednn_data_type)
    value : activate(plus(product * matmul_alpha, residual_data), fuse_activation, fuse_alpha,
                     fuse_beta)
    out : arrange(arrange(value * fused_output_scale, [], fused_transpose_out), fused_reshape_out, [])

- composite : attention
  formula :
    scores : matmul(split_heads(q, num_heads), split_heads(k, num_heads), False, True) * scale
    out : merge_heads(softmax(plus(scores, mask)) @ split_heads(v, num_heads), num_heads)

- composite : grouped_attention
  formula :
    products : matmul(q, repeat_heads(k, group_size), False, True) * scale
    scores : plus(filled(products, condition, fill_value), mask)
    weights : guarded_softmax(scores) if nan_as_zero else softmax(scores)
    out : merge_heads(weights @ repeat_heads(v, group_size), join_heads)

- composite : rotary_embedding
  formula :
    out : x * cos + rotate_halves(x) * sin

- composite : column_view
  formula :
    out : split_heads(slice(x, [x.ndim - 1], [start], [stop]), num_heads)

- composite : add_norm
  formula :
    total : x + residual
    spread : total - mean(total, [-1], True) if centered else total
    standard : spread * rsqrt(mean(spread * spread, [-1], True) + epsilon)
    out : plus(standard if scale is None else standard * scale, bias)

- composite : silu_gate
  formula :
    out : silu(x) * y

- composite : gelu_gate
  formula :
    out : gelu(x, approximate) * y

- composite : fused_softplus
  formula :
    out : activate(softplus(x, beta, threshold), fuse_activation, fuse_alpha, fuse_beta, True)

- composite : fused_elementwise_add
  formula :
    exact : (align(x, y, axis) / scale_x) + (align(y, x, axis) / scale_y)
    value : activate(exact * scale_out, fuse_activation, fuse_alpha, fuse_beta, True)
    out : insert_axes(value * fused_output_scale, fused_unsqueeze2_axes)

- composite : fused_elementwise_sub
  formula :
    exact : (align(x, y, axis) / scale_x) - (align(y, x, axis) / scale_y)
    value : activate(exact * scale_out, fuse_activation, fuse_alpha, fuse_beta, True)
    out : insert_axes(value * fused_output_scale, fused_unsqueeze2_axes)

- composite : fused_elementwise_mul
  formula :
    exact : (align(x, y, axis) / scale_x) * (align(y, x, axis) / scale_y)
    value : activate(exact * scale_out, fuse_activation, fuse_alpha, fuse_beta, True)
    out : insert_axes(value * fused_output_scale, fused_unsqueeze2_axes)

- composite : fused_elementwise_div
  formula :
    exact : (align(x, y, axis) / scale_x) / (align(y, x, axis) / scale_y)
    value : activate(exact * scale_out, fuse_activation, fuse_alpha, fuse_beta, True)
    out : insert_axes(value * fused_output_scale, fused_unsqueeze2_axes)

# Gradient operators of products, which are linear in each input.

- composite : conv1d_grad, conv3d_grad, depthwise_conv2d_grad
  gradients :
    input : same(input, filter_grad_grad, out_grad, **attrs)[0]
    filter : same(input_grad_grad, filter, out_grad, **attrs)[1]
    out_grad : forward(input_grad_grad, filter, **attrs) + forward(input, filter_grad_grad, **attrs)

- composite : conv2d_transpose_grad
  gradients :
    x : same(x, filter_grad_grad, out_grad, **attrs)[0]
    filter : same(x_grad_grad, filter, out_grad, **attrs)[1]
    out_grad : forward(x_grad_grad, filter, **attrs) + forward(x, filter_grad_grad, **attrs)

- composite : matmul_grad, legacy_matmul_grad, matmul_with_flatten_grad
  gradients :
    x : same(x, y_grad_grad, out_grad, **attrs)[0]
    y : same(x_grad_grad, y, out_grad, **attrs)[1]
    out_grad : forward(x_grad_grad, y, **attrs) + forward(x, y_grad_grad, **attrs)

- composite : multiply_grad
  formula :
    x_grad : sum_like(out_grad * y, x)
    y_grad : sum_like(out_grad * x, y)

- composite : divide_grad
  formula :
    x_grad : sum_like(out_grad / y, x)
    y_grad : sum_like(-out_grad * out / y, y)

# Gradient operators that are linear in out_grad, and constant in the rest almost everywhere.

- composite : pool2d_grad, pool3d_grad
  gradients :
    out_grad : pool_like(x_grad_grad, x, attrs)

- composite : add_grad, subtract_grad
  gradients :
    out_grad : forward(x_grad_grad, y_grad_grad)

- composite : where_grad
  gradients :
    out_grad : where(condition, x_grad_grad, y_grad_grad)

- composite : add_n_grad
  gradients :
    out_grad : add_n(inputs_grad_grad)

- composite : reshape_grad, squeeze_grad, unsqueeze_grad, flatten_grad
  gradients :
    out_grad : reshape_like(x_grad_grad, out_grad)

- composite : expand_grad
  gradients :
    out_grad : broadcast_like(x_grad_grad, out_grad)

- composite : cast_grad
  gradients :
    out_grad : cast(x_grad_grad, out_grad.dtype)

- composite : sum_grad, mean_grad
  gradients :
    out_grad : cast(forward(x_grad_grad, [] if reduce_all else axis, keepdim=keepdim),
                    out_grad.dtype)

- composite : transpose_grad, concat_grad, stack_grad, strided_slice_grad, tile_grad, flip_grad,
              roll_grad, shuffle_channel_grad, assign_grad, tril_grad, triu_grad, cumsum_grad,
              scale_grad, resize_grad
  gradients :
    out_grad : forward(x_grad_grad, **attrs)

- composite : bilinear_interp_grad, nearest_interp_grad, linear_interp_grad, trilinear_interp_grad,
              bicubic_interp_grad
  gradients :
    output_grad : forward(x_grad_grad, **attrs)

- composite : split_grad, split_with_num_grad
  formula :
    x_grad : concat(out_grad, axis)

- composite : slice_grad
  gradients :
    out_grad : slice(input_grad_grad, **attrs)

- composite : pad_grad
  gradients :
    out_grad : pad(x_grad_grad, paddings)

- composite : pad3d_grad
  gradients :
    out_grad : pad3d(x_grad_grad, paddings, mode, 0.0, data_format)

- composite : gather_grad, gather_nd_grad
  gradients :
    out_grad : forward(x_grad_grad, index, **attrs)

- composite : masked_select_grad
  gradients :
    out_grad : forward(x_grad_grad, mask)

- composite : dropout_grad
  gradients :
    out_grad : same(mask, x_grad_grad, **attrs)

- composite : take_along_axis_grad
  gradients :
    out_grad : take_along_axis(arr_grad_grad, indices, axis)

- composite : embedding_grad
  gradients :
    out_grad : embedding(x, weight_grad_grad, **attrs)

- composite : abs_grad, clip_grad, hardshrink_grad, hardtanh_grad, leaky_relu_grad, softshrink_grad,
              thresholded_relu_grad
  gradients :
    out_grad : same(x, x_grad_grad, **attrs)

- composite : relu_grad, relu6_grad, hardsigmoid_grad
  gradients :
    out_grad : same(out, x_grad_grad, **attrs)

# Gradient operators of curved functions.

- composite : prelu_grad
  gradients :
    x : where(greater_than(x, 0), 0, same(x, alpha_grad_grad, out_grad, **attrs)[0])
    alpha : same(full_like(x, -1), alpha, where(greater_than(x, 0), 0, -x_grad_grad * out_grad),
                 **attrs)[1]
    out_grad : same(x, alpha, x_grad_grad, **attrs)[0]
               + where(greater_than(x, 0), 0, prelu(x, alpha_grad_grad, **attrs))

- composite : softmax_grad
  formula :
    x_grad : out * (out_grad - sum(out_grad * out, [axis], keepdim=True))

- composite : log_softmax_grad
  formula :
    x_grad : out_grad - exp(out) * sum(out_grad, [axis], keepdim=True)

- composite : gelu_grad
  formula :
    gate : sigmoid(1.5957691216057308 * x * (1 + 0.044715 * x * x)) if approximate
           else 0.5 + 0.5 * erf(x * 0.7071067811865476)
    slope : gate * (1 - gate) * 1.5957691216057308 * (1 + 0.134145 * x * x) if approximate
            else 0.3989422804014327 * exp(-0.5 * x * x)
    x_grad : out_grad * (gate + x * slope)

- composite : silu_grad, swish_grad
  formula :
    gate : sigmoid(x)
    x_grad : out_grad * gate * (1 + x * (1 - gate))

- composite : mish_grad
  formula :
    gate : tanh(softplus(x, 1, threshold))
    x_grad : out_grad * gate + softplus_grad(x, out_grad * x * (1 - gate * gate), 1, threshold)

- composite : hardswish_grad
  gradients :
    x : where(less_than(abs(x), 3), x_grad_grad * out_grad / 3, 0)
    out_grad : same(x, x_grad_grad)

- composite : sigmoid_grad
  formula :
    x_grad : out_grad * out * (1 - out)

- composite : tanh_grad
  formula :
    x_grad : out_grad * (1 - out * out)

- composite : tanh_shrink_grad
  formula :
    x_grad : out_grad * square(tanh(x))

- composite : logsigmoid_grad
  formula :
    x_grad : out_grad * sigmoid(-x)

- composite : softplus_grad
  formula :
    x_grad : out_grad * where(greater_than(x * beta, threshold), 1, sigmoid(x * beta))

- composite : stanh_grad
  formula :
    x_grad : tanh_grad(tanh(x * scale_a), out_grad) * (scale_a * scale_b)

- composite : softsign_grad
  formula :
    x_grad : out_grad / square(1 + abs(x))

- composite : elu_grad
  formula :
    x_grad : out_grad * where(greater_than(x, 0), 1, out + alpha)

- composite : celu_grad
  formula :
    x_grad : out_grad * exp(where(greater_than(x, 0), 0, x) / alpha)

- composite : selu_grad
  formula :
    x_grad : out_grad * where(greater_than(out, 0), scale, out + scale * alpha)

- composite : exp_grad
  formula :
    x_grad : out_grad * out

- composite : expm1_grad
  formula :
    x_grad : out_grad * (out + 1)

- composite : log_grad
  formula :
    x_grad : out_grad / x

- composite : log1p_grad
  formula :
    x_grad : out_grad / (x + 1)

- composite : reciprocal_grad
  formula :
    x_grad : -out_grad * out * out

- composite : sqrt_grad
  formula :
    x_grad : 0.5 * out_grad / out

- composite : rsqrt_grad
  formula :
    x_grad : -0.5 * out_grad * out * out * out

- composite : square_grad
  formula :
    x_grad : 2 * out_grad * x

- composite : pow_grad
  formula :
    x_grad : out_grad * y * pow(x, y - 1 if y else 0)

- composite : erf_grad
  formula :
    x_grad : 1.1283791670955126 * out_grad * exp(-x * x)

- composite : sin_grad
  formula :
    x_grad : out_grad * cos(x)

- composite : cos_grad
  formula :
    x_grad : -out_grad * sin(x)

- composite : tan_grad
  formula :
    x_grad : out_grad / square(cos(x))

- composite : sinh_grad
  formula :
    x_grad : out_grad * cosh(x)

- composite : cosh_grad
  formula :
    x_grad : out_grad * sinh(x)

- composite : asin_grad
  formula :
    x_grad : out_grad * rsqrt(1 - x * x)

- composite : acos_grad
  formula :
    x_grad : -out_grad * rsqrt(1 - x * x)

- composite : atan_grad
  formula :
    x_grad : out_grad / (1 + x * x)

- composite : asinh_grad
  formula :
    x_grad : out_grad * rsqrt(x * x + 1)

- composite : acosh_grad
  formula :
    x_grad : out_grad * rsqrt(x * x - 1)

- composite : atanh_grad
  formula :
    x_grad : out_grad / (1 - x * x)
