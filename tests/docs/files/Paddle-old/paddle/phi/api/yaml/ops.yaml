- op : argsort
  args : (Tensor x, int axis=-1, bool descending=false)
  output : Tensor(out), Tensor(indices)
  kernel : {func : argsort}

- op : leaky_relu
  args : (Tensor x, float alpha=0.02)
  output : Tensor
  kernel : {func : leaky_relu}

- op : trace
  args : (Tensor x, int offset=0, int dim1=0, int axis2=1)
  output : Tensor
  kernel : {func : trace}
