- extra : weight_offset
  type : float
  default : 0.0
  changes_result : true
  doc : Added to the weight.
