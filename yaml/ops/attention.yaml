# Attention.

- op : attention
  args : (Tensor q, Tensor k, Tensor v, Tensor mask, double scale=1.0, int num_heads=0)
  output : Tensor(out)
  infer_meta :
    func : AttentionInferMeta
  kernel :
    func : attention
  optional : mask
  extras : use_onednn
  dtypes : floats
  doc : >
    softmax(scale * q @ transpose(k) + mask) @ v, for q [..., L, D], k [..., S, D] and v [..., S, E]
    with equal batch axes. mask broadcasts to [..., L, S]. With num_heads = H above 0, the last axis
    of q, k, v and the result holds H heads side by side, and mask broadcasts to [..., H, L, S]. A
    row that is masked wholly with -inf is NaN, as in softmax.

- op : grouped_attention
  args : (Tensor q, Tensor k, Tensor v, Tensor mask, Tensor condition, double scale=1.0,
         double fill_value=0.0, int group_size=1, bool nan_as_zero=false, bool join_heads=false)
  output : Tensor(out)
  infer_meta :
    func : GroupedAttentionInferMeta
  kernel :
    func : grouped_attention
    data_type : q
  optional : mask, condition
  own_dtype : condition
  extras : use_onednn
  dtypes : floats
  doc : >
    p @ v, where p = softmax(where(condition, scale * q @ transpose(k), fill_value) + mask), for q
    [..., H, L, D], k [..., H / group_size, S, D] and v [..., H / group_size, S, E]. Each head of k
    and v serves group_size neighbouring heads of q. mask and the bool condition broadcast to
    [..., H, L, S]. With nan_as_zero, each NaN in p counts as 0. With join_heads, the result is
    [..., L, H * E]. The axis H may be missing if group_size is 1 and the heads are not joined.

- op : rotary_embedding
  args : (Tensor x, Tensor cos, Tensor sin)
  output : Tensor(out)
  infer_meta :
    func : RotaryEmbeddingInferMeta
  kernel :
    func : rotary_embedding
  extras : use_onednn
  dtypes : floats
  doc : >
    x * cos + concat(-second, first) * sin, where first and second are the halves of the last axis
    of x. cos and sin broadcast to x.

- op : column_view
  args : (Tensor x, int64_t start, int64_t stop, int num_heads=0)
  output : Tensor(out)
  infer_meta :
    func : ColumnViewInferMeta
  kernel :
    func : column_view
  view : (x -> out)
  extras : use_onednn
  tags : exact
  dtypes : floats
  doc : >
    x[..., start:stop], which shares the memory of x. With num_heads = H above 0, those columns hold
    H heads side by side, and [..., L, H * D] is seen as [..., H, L, D].
