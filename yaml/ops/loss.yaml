# Losses.

- op : cross_entropy_with_softmax
  args : (Tensor input, Tensor label, bool soft_label=false, bool use_softmax=true,
         bool numeric_stable_mode=true, int ignore_index=-100, int axis=-1)
  output : Tensor(softmax), Tensor(loss)
  inplace : (input -> softmax)
  infer_meta :
    func : CrossEntropyWithSoftmaxInferMeta
  kernel :
    func : cross_entropy_with_softmax
    data_type : input
  backward : cross_entropy_with_softmax_grad
  own_dtype : label
  extras : use_onednn
  dtypes : floats
  doc : >
    The softmax of input along axis, and -log of its element that label names, or 0 where label is
    ignore_index. loss has size 1 on that axis; label has too, or lacks the axis. With soft_label,
    label has input's shape and weighs each class. Without use_softmax, input holds probabilities
    already. Only loss carries a gradient. numeric_stable_mode has no effect: it is always stable.
