- backward_op : reversed_copy_grad
  forward : reversed_copy (Tensor x) -> Tensor(out)
  args : (Tensor out_grad)
  output : Tensor(x_grad)
  invoke : reversed_copy(out_grad)
