# Products of floats and weights that are stored as small integers.

- op : weight_only_matmul
  args : (Tensor x, Tensor weight, Tensor scale, Tensor zero_point, Tensor bias, int bits=4,
         int64_t block_size=32)
  output : Tensor(out)
  infer_meta :
    func : WeightOnlyMatmulInferMeta
  kernel :
    func : weight_only_matmul
    data_type : x
  optional : zero_point, bias
  extras : use_onednn, fuse_activation, fuse_alpha, fuse_beta
  dtypes : float16, bfloat16, float32
  doc : >
    activation(x @ w + bias) for x [..., K], where w [K, N] is (q - zero_point) * scale in float32.
    Row n of the uint8 weight holds column n of q: unsigned integers of 2, 4 or 8 bits, which fill
    each byte from its lowest bit, and then any padding. scale and zero_point are
    [N, ceil(K / block_size)]. Without zero_point, 2 ** (bits - 1) stands for 0.
