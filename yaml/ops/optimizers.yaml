# One step of an optimiser. Each returns new tensors. sgd is among the element-wise operators.

- op : momentum
  args : (Tensor param, Tensor grad, Tensor velocity, Tensor learning_rate, double mu=0.9,
         bool use_nesterov=false, str regularization_method="", double regularization_coeff=0.0,
         double rescale_grad=1.0)
  output : Tensor(param_out), Tensor(velocity_out)
  infer_meta :
    func : MomentumInferMeta
  kernel :
    func : momentum
    data_type : param
  own_dtype : learning_rate
  extras : use_onednn
  dtypes : floats
  doc : >
    With g = rescale_grad * grad, plus regularization_coeff * param if regularization_method is
    "l2_decay", velocity_out is mu * velocity + g. param moves by -learning_rate times that, or with
    use_nesterov times g + mu * velocity_out. Beside a 16-bit param, velocity may be float32.

- op : adam
  args : (Tensor param, Tensor grad, Tensor learning_rate, Tensor moment1, Tensor moment2,
         Tensor beta1_pow, Tensor beta2_pow, double beta1=0.9, double beta2=0.999,
         double epsilon=1e-8)
  output : Tensor(param_out), Tensor(moment1_out), Tensor(moment2_out), Tensor(beta1_pow_out),
           Tensor(beta2_pow_out)
  infer_meta :
    func : AdamInferMeta
  kernel :
    func : adam
    data_type : param
  own_dtype : learning_rate, beta1_pow, beta2_pow
  extras : use_onednn
  dtypes : floats
  doc : >
    One step of Adam. The moments start as zeros, and beta1_pow and beta2_pow as beta1 and beta2, in
    float32 or float64. Beside a 16-bit param, the moments may be float32.

- op : sparse_sgd
  args : (Tensor table, Tensor keys, Tensor grads, double learning_rate, int64_t padding_idx=-1)
  output : Tensor(table_out)
  infer_meta :
    func : SparseSgdInferMeta
  kernel :
    func : sparse_sgd
    data_type : table
  own_dtype : keys
  extras : use_onednn
  dtypes : floats
  doc : >
    A copy of the matrix table, in which each row that keys lists has moved by -learning_rate times
    the sum of its rows in grads. The key padding_idx is passed over; -1 names none. push_sparse
    does the same in place.

- op : sparse_adagrad
  args : (Tensor table, Tensor keys, Tensor grads, Tensor moment, double learning_rate,
         double epsilon=1e-6, int64_t padding_idx=-1)
  output : Tensor(table_out), Tensor(moment_out)
  infer_meta :
    func : SparseAdagradInferMeta
  kernel :
    func : sparse_adagrad
    data_type : table
  own_dtype : keys
  extras : use_onednn
  dtypes : floats
  doc : >
    Like sparse_sgd, with Adagrad's step. Where g is the sum of a key's gradients, its row of moment
    grows by g * g, and that of table moves by -learning_rate * g / (sqrt(moment_out) + epsilon).
