# The shape of `sums` is a formula that only this plug-in's C++ knows.
- op : windows
  args : (Tensor x, Tensor weight, int width=3)
  output : Tensor(sums), Tensor(first)
  infer_meta : {func : WindowsInferMeta}
  kernel : {func : windows}
  optional : weight
  doc : The sum of every second window of each row, times weight; and a view of x.

- op : gated
  args : (Tensor x)
  output : Tensor(out)
  infer_meta : {func : UnchangedInferMeta}
  kernel : {func : gated}
  backward : gated_grad
  extras : gate, gain
  doc : gain * gate * x.

- op : takes_all
  args : (Tensor x, Tensor[] more, Tensor maybe, bool flag=false, int small=0, int64_t large=0,
          float single=0, double wide=0, str text="", int[] ints={}, float[] floats={},
          str[] texts={}, IntArray sizes={}, Scalar number=0, DataType dtype=DataType::FLOAT32)
  output : Tensor(out)
  infer_meta : {func : UnchangedInferMeta, param : [x]}
  kernel : {func : takes_all, data_type : x}
  optional : maybe
  doc : A test registers its kernel.
