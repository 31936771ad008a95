# One step of an optimiser. sgd is among the element-wise operators. Those whose names end in an
# underscore have Paddle's arguments, and work in place.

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

- op : sgd_
  args : (Tensor param, Tensor learning_rate, Tensor grad, Tensor master_param,
         bool multi_precision=false)
  output : Tensor(param_out), Tensor(master_param_out)
  inplace : (param -> param_out), (master_param -> master_param_out)
  infer_meta :
    func : SgdInPlaceInferMeta
  kernel :
    func : sgd_in_place
    data_type : param
  optional : master_param, master_param_out
  own_dtype : learning_rate
  extras : use_onednn
  dtypes : floats
  doc : >
    sgd in place. With multi_precision the step is taken by master_param, a float32 copy of a 16-bit
    param, and param becomes that, rounded.

- op : momentum_
  args : (Tensor param, Tensor grad, Tensor velocity, Tensor learning_rate, Tensor master_param,
         double mu=0.9, bool use_nesterov=false, str regularization_method="",
         double regularization_coeff=0.0, bool multi_precision=false, double rescale_grad=1.0)
  output : Tensor(param_out), Tensor(velocity_out), Tensor(master_param_out)
  inplace : (param -> param_out), (velocity -> velocity_out), (master_param -> master_param_out)
  infer_meta :
    func : MomentumInPlaceInferMeta
  kernel :
    func : momentum_in_place
    data_type : param
  optional : master_param, master_param_out
  own_dtype : learning_rate
  extras : use_onednn
  dtypes : floats
  doc : >
    momentum in place. multi_precision is as in sgd_.

- op : adamw_
  args : (Tensor param, Tensor grad, Tensor learning_rate, Tensor moment1, Tensor moment2,
         Tensor moment2_max, Tensor beta1_pow, Tensor beta2_pow, Tensor master_param,
         Tensor skip_update, Scalar beta1=0.9, Scalar beta2=0.999, Scalar epsilon=1e-8,
         double lr_ratio=1.0, double coeff=0.01, bool with_decay=false,
         bool lazy_mode=false, int64_t min_row_size_to_use_multithread=1000,
         bool multi_precision=false, bool use_global_beta_pow=false, bool amsgrad=false)
  output : Tensor(param_out), Tensor(moment1_out), Tensor(moment2_out), Tensor(moment2_max_out),
           Tensor(beta1_pow_out), Tensor(beta2_pow_out), Tensor(master_param_out)
  inplace : (param -> param_out), (moment1 -> moment1_out), (moment2 -> moment2_out),
            (moment2_max -> moment2_max_out), (beta1_pow -> beta1_pow_out),
            (beta2_pow -> beta2_pow_out), (master_param -> master_param_out)
  infer_meta :
    func : AdamwInferMeta
  kernel :
    func : adamw
    data_type : param
  optional : moment2_max, master_param, skip_update, moment2_max_out, master_param_out
  own_dtype : learning_rate, beta1_pow, beta2_pow, skip_update
  extras : use_onednn
  dtypes : floats
  doc : >
    adam in place, at the rate learning_rate * lr_ratio. With with_decay, param first shrinks by
    that rate times coeff. With amsgrad, the step is divided by moment2_max, the largest moment2 so
    far. use_global_beta_pow leaves the powers as they are, and a true skip_update everything.
    multi_precision is as in sgd_. lazy_mode and min_row_size_to_use_multithread concern sparse
    gradients, and have no effect.

- op : adam_
  args : (Tensor param, Tensor grad, Tensor learning_rate, Tensor moment1, Tensor moment2,
         Tensor moment2_max, Tensor beta1_pow, Tensor beta2_pow, Tensor master_param,
         Tensor skip_update, Scalar beta1=0.9, Scalar beta2=0.999, Scalar epsilon=1e-8,
         bool lazy_mode=false, int64_t min_row_size_to_use_multithread=1000,
         bool multi_precision=false, bool use_global_beta_pow=false, bool amsgrad=false)
  output : Tensor(param_out), Tensor(moment1_out), Tensor(moment2_out), Tensor(moment2_max_out),
           Tensor(beta1_pow_out), Tensor(beta2_pow_out), Tensor(master_param_out)
  inplace : (param -> param_out), (moment1 -> moment1_out), (moment2 -> moment2_out),
            (moment2_max -> moment2_max_out), (beta1_pow -> beta1_pow_out),
            (beta2_pow -> beta2_pow_out), (master_param -> master_param_out)
  invoke : adamw_(param, grad, learning_rate, moment1, moment2, moment2_max, beta1_pow, beta2_pow,
           master_param, skip_update, beta1, beta2, epsilon, 1.0, 0.0, false, lazy_mode,
           min_row_size_to_use_multithread, multi_precision, use_global_beta_pow, amsgrad)
  optional : moment2_max, master_param, skip_update, moment2_max_out, master_param_out
  own_dtype : learning_rate, beta1_pow, beta2_pow, skip_update
  extras : use_onednn
  dtypes : floats
  doc : >
    adamw_ without decay.

- op : sparse_sgd
  args : (Tensor table, Tensor keys, Tensor grads, double learning_rate, int64_t padding_idx=-1)
  output : Tensor(table_out)
  inplace : (table -> table_out)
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
    calls its form in place.

- op : sparse_adagrad
  args : (Tensor table, Tensor keys, Tensor grads, Tensor moment, double learning_rate,
         double epsilon=1e-6, int64_t padding_idx=-1)
  output : Tensor(table_out), Tensor(moment_out)
  inplace : (table -> table_out), (moment -> moment_out)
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
