- id: phi-kernels-check
  name: phi-kernels check
  description: Finds PHI kernels and custom operators that disagree with the specs or with Paddle.
  # A commit may change only files that register nothing.
  entry: phi-kernels check --allow-empty
  language: python
  files: '\.(cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|hip|kps|mm)$'
  # One run sees every file, and reads the reference once.
  require_serial: true
