# Backend-specific attributes and inputs. They reach a kernel through its context, never through
# its signature. An operator takes the ones that its `extras` key lists.

- extra : use_onednn
  type : bool
  default : true
  properties : [SCHEDULE]
  aliases : [use_mkldnn]
  doc : True asks for the onednn backend and False avoids it, whatever the backend scope says.

- extra : use_cudnn
  type : bool
  default : true
  properties : [SCHEDULE]
  doc : Chooses between cuDNN and native kernels on a GPU. No effect on a CPU.

- extra : use_quantizer
  type : bool
  default : false
  properties : [DEPRECATED]
  doc : Has no effect; onednn_data_type replaced it.

- extra : is_test
  type : bool
  default : false
  properties : [ONEDNN, GPUDNN]
  doc : A hint that no gradient call follows.

- extra : exhaustive_search
  type : bool
  default : false
  properties : [ONEDNN, GPUDNN]
  doc : A hint that a backend may time its algorithms before it picks one.

- extra : Bias
  type : Tensor
  properties : [ONEDNN]
  changes_result : true
  doc : One value for each output channel, added to the result.

- extra : ResidualData
  type : Tensor
  properties : [ONEDNN]
  changes_result : true
  doc : A tensor of the result's shape, added after Bias and before the activation.

- extra : fuse_residual_connection
  type : bool
  default : false
  properties : [ONEDNN]
  doc : Implied by ResidualData. If given, it must say whether ResidualData is there.

- extra : fuse_activation
  type : str
  default : ""
  properties : [ONEDNN]
  changes_result : true
  # activations.yaml gives its choices.
  flag_aliases : {fuse_relu : relu}
  doc : The activation applied last.

- extra : fuse_alpha
  type : double
  default : 0.0
  properties : [ONEDNN]
  changes_result : true
  doc : The activation's first parameter. Unset, each activation uses its usual value.

- extra : fuse_beta
  type : double
  default : 0.0
  properties : [ONEDNN]
  changes_result : true
  doc : The activation's second parameter. Unset, each activation uses its usual value.

- extra : force_fp32_output
  type : bool
  default : false
  properties : [ONEDNN]
  changes_result : true
  doc : Returns the result of a 16-bit or int8 call as float32, unrounded and without Scale_out.

- extra : onednn_data_type
  type : str
  default : float32
  properties : [ONEDNN]
  changes_result : true
  choices : [float32, bfloat16, int8]
  aliases : [mkldnn_data_type]
  doc : Rounds float32 inputs to bfloat16, or quantizes them to int8. The default leaves them.

- extra : Scale_in
  type : float
  default : 1.0
  properties : [ONEDNN]
  changes_result : true
  doc : The number of integer steps in 1.0 of an 8-bit input.

- extra : Scale_weights
  type : float[]
  default : [1.0]
  properties : [ONEDNN]
  changes_result : true
  doc : The steps in 1.0 of 8-bit weights, one number in all or one for each output channel.

- extra : Scale_in_eltwise
  type : float
  default : 1.0
  properties : [ONEDNN]
  changes_result : true
  doc : The steps in 1.0 of ResidualData in an int8 call.

- extra : Scale_out
  type : float
  default : 1.0
  properties : [ONEDNN]
  changes_result : true
  doc : The steps in 1.0 of an 8-bit result.

- extra : use_addto
  type : bool
  default : false
  properties : [GPUDNN]
  doc : A hint that cuDNN may accumulate a gradient in place.

- extra : allow_tf32
  type : bool
  default : false
  properties : [GPUDNN]
  doc : Lets cuDNN and cuBLASLt round float32 inputs to TF32. No effect on a CPU.

- extra : workspace_size_MB
  type : int
  default : 512
  properties : [GPUDNN]
  doc : A hint that bounds cuDNN's scratch memory.

- extra : fuse_relu_before_depthwise_conv
  type : bool
  default : false
  properties : [GPUDNN]
  changes_result : true
  doc : Applies relu to the input first.
