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
