# Between floats and 8-bit integers. A scale is the number of integer steps in 1.0.

- op : quantize
  args : (Tensor input, bool is_negative_input=false, float scale=1.0, float shift=0.0,
         str output_format="NHWC", bool bfloat16=false)
  output : Tensor(output)
  infer_meta :
    func : QuantizeInferMeta
  kernel :
    func : quantize
  extras : use_onednn
  dtypes : float16, bfloat16, float32
  doc : >
    input * scale + shift, rounded half to even and saturated; NaN gives 0. The result is int8 with
    is_negative_input and no shift, bfloat16 with bfloat16, and otherwise uint8. As in Paddle,
    output_format has no effect.

- op : dequantize
  args : (Tensor input, float scale=1.0, float shift=0.0)
  output : Tensor(output)
  infer_meta :
    func : DequantizeInferMeta
  kernel :
    func : dequantize
  extras : use_onednn
  dtypes : bfloat16, uint8, int8
  doc : >
    (input - shift) / scale as float32, of int8, uint8 or bfloat16.

- op : requantize
  args : (Tensor input, float scale_in=1.0, float scale_out=1.0, float shift_in=1.0,
         float shift_out=1.0)
  output : Tensor(output)
  infer_meta :
    func : RequantizeInferMeta
  kernel :
    func : requantize
  extras : use_onednn
  dtypes : bfloat16, uint8, int8
  doc : >
    (input - shift_in) * scale_out / scale_in + shift_out, rounded half to even and saturated. The
    result is uint8 with a shift_out, and otherwise has the dtype of input. Only uint8 can have a
    shift_in. As in Paddle, both shifts default to 1, not 0.
