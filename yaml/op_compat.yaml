# The names under which legacy kernels know our operators, where spelling does not tell. `migrate`
# reads them.

- op : add (elementwise_add)
  backward : add_grad (elementwise_add_grad)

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
