# Linear algebra.

- op : det
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    func : DeterminantInferMeta
  kernel :
    func : det
  extras : use_onednn
  dtypes : floats
  doc : >
    The determinant of each square matrix in the last two axes.
