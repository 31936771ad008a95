# The values of the extra fuse_activation. Each applies the element-wise operator of its name, or
# `op`. That operator's attributes, but for the `fixed` ones, are fuse_alpha and fuse_beta, with the
# same defaults. A program fuses a call of the operator as the first entry that fits it.
# Where the fused form has parameters that the operator lacks, `parameters` gives their defaults and
# `formula` the formula.

- activation : relu
  # As leaky_relu, where fuse_alpha is not 0.
  parameters : [0]

- activation : abs

- activation : clip

- activation : gelu_erf
  op : gelu
  fixed : {approximate : false}

- activation : gelu
  fixed : {approximate : false}

- activation : gelu_tanh
  op : gelu
  fixed : {approximate : true}

- activation : hard_sigmoid
  op : hardsigmoid

- activation : hard_swish
  op : hardswish
  parameters : [0.16666666666666666, 0.5]
  formula : sloped_hardswish

- activation : leaky_relu

- activation : mish
  fixed : {threshold : 20}

- activation : relu6
  # As clip. Paddle has stored the bounds as (0, 6), and earlier as (6, 0).
  parameters : [0, 0]

- activation : sigmoid

- activation : sqrt

- activation : stanh

- activation : swish
  op : swish, silu
  parameters : [1]
  formula : sloped_swish

- activation : tanh
