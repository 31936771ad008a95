# The gradients of ops/indexing.yaml.

- backward_op : gather_grad
  forward : gather (Tensor x, Tensor index, int axis=0) -> Tensor(out)
  args : (Tensor x, Tensor index, Tensor out_grad, int axis=0)
  output : Tensor(x_grad)
  infer_meta :
    func : GatherGradInferMeta
  kernel :
    func : gather_grad
    data_type : out_grad
  no_need_buffer : x
  own_dtype : index
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of gather.

- backward_op : gather_nd_grad
  forward : gather_nd (Tensor x, Tensor index) -> Tensor(out)
  args : (Tensor x, Tensor index, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : GatherNdGradInferMeta
  kernel :
    func : gather_nd_grad
    data_type : out_grad
  no_need_buffer : x
  own_dtype : index
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of gather_nd.

- backward_op : scatter_nd_add_grad
  forward : scatter_nd_add (Tensor x, Tensor index, Tensor updates) -> Tensor(out)
  args : (Tensor index, Tensor updates, Tensor out_grad)
  output : Tensor(x_grad), Tensor(updates_grad)
  infer_meta :
    func : ScatterNdAddGradInferMeta
  kernel :
    func : scatter_nd_add_grad
    data_type : out_grad
  no_need_buffer : updates
  own_dtype : index
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of scatter_nd_add.

- backward_op : take_along_axis_grad
  forward : take_along_axis (Tensor arr, Tensor indices, int axis) -> Tensor(out)
  args : (Tensor arr, Tensor indices, Tensor out_grad, int axis)
  output : Tensor(arr_grad)
  infer_meta :
    func : TakeAlongAxisGradInferMeta
  kernel :
    func : take_along_axis_grad
    data_type : out_grad
  no_need_buffer : arr
  own_dtype : indices
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of take_along_axis.

- backward_op : put_along_axis_grad
  forward : put_along_axis (Tensor arr, Tensor indices, Tensor values, int axis,
             str reduce="assign", bool include_self=true) -> Tensor(out)
  args : (Tensor arr, Tensor indices, Tensor values, Tensor out, Tensor out_grad, int axis,
          str reduce="assign", bool include_self=true)
  output : Tensor(arr_grad), Tensor(values_grad)
  infer_meta :
    func : PutAlongAxisGradInferMeta
  kernel :
    func : put_along_axis_grad
    data_type : out_grad
  own_dtype : indices
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of put_along_axis. Elements that tie for amin or amax share it equally.

- backward_op : embedding_grad
  forward : embedding (Tensor x, Tensor weight, int64_t padding_idx=-1,
             bool sparse=false) -> Tensor(out)
  args : (Tensor x, Tensor weight, Tensor out_grad, int64_t padding_idx=-1, bool sparse=false)
  output : Tensor(weight_grad)
  infer_meta :
    func : EmbeddingGradInferMeta
  kernel :
    func : embedding_grad
    data_type : out_grad
  no_need_buffer : weight
  own_dtype : x
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of embedding.

- backward_op : tril_grad
  forward : tril (Tensor x, int diagonal=0) -> Tensor(out)
  args : (Tensor out_grad, int diagonal=0)
  output : Tensor(x_grad)
  infer_meta :
    func : TriangleGradInferMeta
  kernel :
    func : tril_grad
    data_type : out_grad
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of tril.

- backward_op : triu_grad
  forward : triu (Tensor x, int diagonal=0) -> Tensor(out)
  args : (Tensor out_grad, int diagonal=0)
  output : Tensor(x_grad)
  infer_meta :
    func : TriangleGradInferMeta
  kernel :
    func : triu_grad
    data_type : out_grad
  extras : use_onednn
  dtypes : floats, integers, bool
  doc : >
    The gradient of triu.

- backward_op : masked_select_grad
  forward : masked_select (Tensor x, Tensor mask) -> Tensor(out)
  args : (Tensor x, Tensor mask, Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta :
    func : MaskedSelectGradInferMeta
  kernel :
    func : masked_select_grad
    data_type : x
  no_need_buffer : x
  own_dtype : mask
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of masked_select.
