- extra : echo_mode
  type : str
  default : plain
  choices : [plain, loud]
  aliases : [mode]
  flag_aliases : {loud : loud}
  changes_result : true
- extra : echo_steps
  type : int[]
  default : [1]
  changes_result : true
- extra : gram_shift
  type : float
  default : 0.0
  changes_result : true
