- extra : gate
  type : Tensor
  changes_result : true
  doc : A factor for each element.

- extra : gain
  type : float
  default : 1.0
  changes_result : true
  doc : A factor for all.
