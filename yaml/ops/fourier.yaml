# Fourier transforms.

- op : dft
  args : (Tensor x, int64_t length=0, int axis=-2, bool inverse=false, bool onesided=false)
  output : Tensor(out)
  infer_meta :
    func : DftInferMeta
  kernel :
    func : dft
  extras : use_onednn
  dtypes : floats
  doc : >
    The discrete Fourier transform along axis, as in ONNX. The last axis holds a real number, or a
    real and an imaginary part. x is cut or filled with zeros to length; 0 is its own. The inverse is
    divided by length. onesided goes from a real signal to the first length / 2 + 1 frequencies, or
    with inverse from those to a real signal, whose default length is even.
