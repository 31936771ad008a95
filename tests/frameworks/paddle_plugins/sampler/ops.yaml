# Every kind of argument, output and source that a build for Paddle carries.
- op : echo
  args : (Tensor x, Scalar number=2, IntArray sizes={1, 2}, DataType dtype=DataType::FLOAT64,
    double wide=0.1, float third=1.0f/3, int64_t big=INT64_MAX, int[] pair={}, double[] reals={},
    bool[] flags={}, Scalar[] numbers={}, str text="a b", str[] texts={}, bool flag=true,
    uint32_t small=7, DataLayout layout=DataLayout::kNHWC, Place place=CPUPlace())
  output : Tensor(out)
  infer_meta :
    func : EchoInferMeta
    param : [x]
  kernel :
    func : echo
  extras : echo_mode, echo_steps, use_onednn
  spatial_rank : 2

- op : affine
  args : (Tensor x, Tensor scale, Tensor bias)
  output : Tensor(out), Tensor(scaled), Tensor(count)
  infer_meta :
    func : AffineInferMeta
  kernel :
    func : affine
  optional : bias
  intermediate : count
  backward : affine_grad
  extras : Bias

- op : pieces
  args : (Tensor[] x, Tensor[] more, int copies=2)
  output : Tensor[](out){x.size() * copies}
  infer_meta :
    func : PiecesInferMeta
  kernel :
    func : pieces
  optional : more
  backward : pieces_grad

- op : bump
  args : (Tensor x, float step=1.0)
  output : Tensor(out)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  kernel :
    func : bump
  inplace : (x -> out)
  backward : bump_grad

- op : mark_first_
  args : (Tensor[] x)
  output : Tensor[](out){x.size()}
  infer_meta :
    func : MarkFirstInferMeta
  kernel :
    func : mark_first
  inplace : (x -> out)

- op : fill_no_grad
  args : (IntArray shape, DataType dtype=DataType::INT32)
  output : Tensor(out)
  infer_meta :
    func : FillNoGradInferMeta
  kernel :
    func : fill_no_grad

# Paddle has an operator, a kernel and a function TraceKernel of this name.
- op : trace
  args : (Tensor x, int offset=0, int axis1=0, int axis2=1)
  output : Tensor(out)
  infer_meta :
    func : TraceInferMeta
  kernel :
    func : trace

- op : gram
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  infer_meta :
    func : GramInferMeta
  kernel :
    func : gram
  extras : gram_shift

- op : misbehave
  args : (Tensor x, str how)
  output : Tensor(out)
  infer_meta :
    func : MisbehaveInferMeta
  kernel :
    func : misbehave
