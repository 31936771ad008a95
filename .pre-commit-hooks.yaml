- id: phi-kernels-check
  name: phi-kernels check
  description: Finds PHI kernels whose parameters no longer match the specs or Paddle's headers.
  entry: phi-kernels check
  language: python
  files: '\.(cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|hip|kps|mm)$'
  # One run sees every file, and reads the reference once.
  require_serial: true
