# Operators that select elements by index or by diagonal.

- op : gather
  args : (Tensor x, Tensor index, int axis=0)
  output : Tensor(out)
  infer_meta :
    func : GatherInferMeta
  kernel :
    func : gather
    data_type : x
  backward : gather_grad
  own_dtype : index
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    The slices of x along axis that index lists. index is 1-d, or [N, 1] with the same meaning, or
    0-d, which drops the axis. A negative index counts from the end.

- op : gather_nd
  args : (Tensor x, Tensor index)
  output : Tensor(out)
  infer_meta :
    func : GatherNdInferMeta
  kernel :
    func : gather_nd
    data_type : x
  backward : gather_nd_grad
  own_dtype : index
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    The slices of x at the coordinates that lie along the last axis of index. With K coordinates,
    the result's shape is index.shape[:-1] + x.shape[K:]. A negative index counts from the end.

- op : scatter_nd_add
  args : (Tensor x, Tensor index, Tensor updates)
  output : Tensor(out)
  infer_meta :
    func : ScatterNdAddInferMeta
  kernel :
    func : scatter_nd_add
    data_type : x
  backward : scatter_nd_add_grad
  own_dtype : index
  extras : use_onednn
  dtypes : floats, integers
  doc : >
    A copy of x with updates, which has the shape of gather_nd(x, index), added where that would
    read.

- op : take_along_axis
  args : (Tensor arr, Tensor indices, int axis)
  output : Tensor(out)
  infer_meta :
    func : TakeAlongAxisInferMeta
  kernel :
    func : take_along_axis
    data_type : arr
  backward : take_along_axis_grad
  own_dtype : indices
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    For each element of indices, the element of arr at the same position, with the coordinate on
    axis replaced by that index. indices has arr's rank, is no larger on the other axes, and is not
    broadcast. A negative index counts from the end.

- op : put_along_axis
  args : (Tensor arr, Tensor indices, Tensor values, int axis, str reduce="assign",
          bool include_self=true)
  output : Tensor(out)
  inplace : (arr -> out)
  infer_meta :
    func : PutAlongAxisInferMeta
  kernel :
    func : put_along_axis
    data_type : arr
  backward : put_along_axis_grad
  own_dtype : indices
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    A copy of arr with values, which has the shape of indices, put where take_along_axis would read.
    reduce combines the values that meet in one place: assign (the last wins), add, mul or multiply,
    mean (floats only), amin or amax. With include_self, arr's own element is one of them.

- op : embedding
  args : (Tensor x, Tensor weight, int64_t padding_idx=-1, bool sparse=false)
  output : Tensor(out)
  infer_meta :
    func : EmbeddingInferMeta
  kernel :
    func : embedding
    data_type : weight
  backward : embedding_grad
  own_dtype : x
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The rows of the matrix weight that x lists, from 0. The row padding_idx reads as zeros; -1 names
    none. With sparse, phi.grad gives weight's gradient as SelectedRows, unless it meets a dense
    one. embedding_grad's is always dense.

- op : one_hot
  args : (Tensor x, int64_t num_classes)
  output : Tensor(out)
  infer_meta :
    func : OneHotInferMeta
  kernel :
    func : one_hot
  extras : use_onednn
  dtypes : integers
  doc : >
    float32 zeros with a new last axis of num_classes, and a 1 at each index of x, from 0.

- op : tril
  args : (Tensor x, int diagonal=0)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : TriangleInferMeta
  kernel :
    func : tril
  backward : tril_grad
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    x with zeros above a diagonal of its last two axes. 0 is the main diagonal, and positive ones
    lie above it.

- op : triu
  args : (Tensor x, int diagonal=0)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    func : TriangleInferMeta
  kernel :
    func : triu
  backward : triu_grad
  extras : use_onednn
  tags : exact
  dtypes : floats, integers, bool
  doc : >
    x with zeros below a diagonal of its last two axes. 0 is the main diagonal, and positive ones
    lie above it.

- op : nonzero
  args : (Tensor condition)
  output : Tensor(out)
  infer_meta :
    func : NonZeroInferMeta
  kernel :
    func : nonzero
    data_type : condition
  extras : use_onednn
  tags : data_dependent_shape, index_output
  dtypes : floats, integers, bool
  doc : >
    The positions of the elements that are not zero, in row-major order, as an int64 matrix with a
    row for each. NaN is not zero.

- op : masked_select
  args : (Tensor x, Tensor mask)
  output : Tensor(out)
  infer_meta :
    func : MaskedSelectInferMeta
  kernel :
    func : masked_select
    data_type : x
  own_dtype : mask
  extras : use_onednn
  tags : data_dependent_shape, exact
  dtypes : floats, integers, bool
  backward : masked_select_grad
  doc : >
    The elements of x where the bool mask is true, in row-major order, as a vector. The two
    broadcast.
