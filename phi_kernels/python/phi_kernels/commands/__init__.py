"""The commands that run kernels; `phi_codegen.cli` says what each must define."""
