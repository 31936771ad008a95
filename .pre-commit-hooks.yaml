- id: phi-kernels-check
  name: phi-kernels check
  description: Finds PHI kernels and custom operators that disagree with the specs or with Paddle.
  # A run gets only some files: the changed ones, or as many as fit a command line.
  entry: phi-codegen check --allow-empty --in-repository
  language: python
  # pre-commit installs the repository's root. This makes that codegen/, which compiles nothing.
  additional_dependencies: [--config-settings=only=codegen]
  files: '\.(cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|hip|kps|mm)$'
  # Each run reads the reference, so few runs are faster than many.
  require_serial: true
