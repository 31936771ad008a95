- extra : conv_algorithm
  type : str
  default : auto
  properties : [ONEDNN]
  choices : [auto, direct, winograd2, winograd4, onednn]
  doc : >
    How the onednn backend convolves float32 images. direct rules out Winograd's larger rounding
    error. A shape that the named algorithm cannot take goes to oneDNN's direct one.
