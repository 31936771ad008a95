- backward_op : cross_entropy_with_softmax_grad
  forward : cross_entropy_with_softmax (Tensor input, Tensor label, bool soft_label=false,
            bool use_softmax=true, bool numeric_stable_mode=true, int ignore_index=-100,
            int axis=-1) -> Tensor(softmax), Tensor(loss)
  args : (Tensor label, Tensor softmax, Tensor loss_grad, bool soft_label=false,
         bool use_softmax=true, bool numeric_stable_mode=true, int ignore_index=-100, int axis=-1)
  output : Tensor(input_grad)
  infer_meta :
    func : CrossEntropyWithSoftmaxGradInferMeta
  kernel :
    func : cross_entropy_with_softmax_grad
    data_type : loss_grad
  own_dtype : label
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of cross_entropy_with_softmax's loss.
