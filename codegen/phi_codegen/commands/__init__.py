"""One module a command; `phi_codegen.cli` says what each must define."""
