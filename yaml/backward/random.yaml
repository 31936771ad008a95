# The gradients of ops/random.yaml.

- backward_op : dropout_grad
  forward : dropout (Tensor x, Tensor seed_tensor, Scalar p=0.5, bool is_test=false,
            str mode="upscale_in_train", int seed=0, bool fix_seed=true) -> Tensor(out), Tensor(mask)
  args : (Tensor mask, Tensor out_grad, Scalar p=0.5, bool is_test=false,
          str mode="upscale_in_train")
  output : Tensor(x_grad)
  infer_meta :
    func : DropoutGradInferMeta
    param : [mask, out_grad, p, mode]
  kernel :
    func : dropout_grad
    data_type : out_grad
  own_dtype : mask
  extras : use_onednn
  dtypes : floats
  doc : >
    The gradient of dropout.
