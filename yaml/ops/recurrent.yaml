# Recurrent layers.

- op : rnn_layer
  args : (Tensor x, Tensor weight, Tensor recurrence, Tensor bias, Tensor sequence_length,
          Tensor initial_h, Tensor initial_c, Tensor peepholes, str cell="lstm",
          str direction="forward", str[] activations={}, double[] activation_alpha={},
          double[] activation_beta={}, double clip=0.0, bool input_forget=false,
          bool linear_before_reset=false)
  output : Tensor(out), Tensor(last_h), Tensor(last_c)
  infer_meta :
    func : RnnLayerInferMeta
  kernel :
    func : rnn_layer
    data_type : x
  optional : bias, sequence_length, initial_h, initial_c, peepholes
  own_dtype : sequence_length
  extras : use_onednn
  dtypes : floats
  doc : >
    One layer of the cell lstm, gru or rnn over x [T, N, I], with the equations and the order of
    gates of ONNX's LSTM, GRU and RNN. direction is forward, reverse or bidirectional. For D
    directions, G gates and H units, weight is [D, G * H, I], recurrence [D, G * H, H], bias
    [D, 2 * G * H], peepholes [D, 3 * H], the states [D, N, H] and out [T, N, D * H]. Only lstm has
    a cell state; for the others last_c is empty. From its sequence_length on, a sequence keeps its
    states and gives zeros. activations lists each direction's functions, out of sigmoid, tanh,
    relu, affine, leaky_relu, thresholded_relu, scaled_tanh, hard_sigmoid, elu, softsign and
    softplus; activation_alpha and activation_beta hold a number for each, or none for zeros. A clip
    above 0 bounds each gate before its activation.
