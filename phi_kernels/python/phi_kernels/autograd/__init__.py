"""Reverse-mode gradients and mixed precision, both driven by the operator specs."""
