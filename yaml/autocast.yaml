# What phi.autocast does to an operator's float32, bfloat16 and float16 inputs. An operator that is
# not listed gets float32 if those inputs differ in dtype. docs/training.md has the details.

# To the scope's dtype.
- autocast : low
  ops : conv1d, conv2d, conv3d, depthwise_conv2d, conv2d_transpose, conv2d_transpose_bias,
        fused_conv2d, fused_conv3d, matmul, matmul_with_flatten, legacy_matmul, fused_matmul, fc,
        attention, grouped_attention, pointwise_depthwise_conv2d

# Long sums, and results that 16 bits would overflow or blur.
- autocast : float32
  ops : softmax, log_softmax, logsumexp, sum, mean, prod, cumsum, cumprod, exp, expm1, log, log1p,
        pow, elementwise_pow, square, reciprocal, rsqrt, sinh, cosh, tan, lrn, batch_norm,
        cross_entropy_with_softmax

# These take float32 weights or state beside 16-bit tensors.
- autocast : keep
  ops : layer_norm, rms_norm, instance_norm, group_norm, sgd, momentum, adam, sparse_sgd,
        sparse_adagrad
