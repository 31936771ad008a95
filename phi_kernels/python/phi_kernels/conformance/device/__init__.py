"""Conformance of the kernels that a Paddle device registers, one kernel at a time."""
