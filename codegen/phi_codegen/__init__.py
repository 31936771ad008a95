"""Reads operator specs, and generates, checks and migrates kernels. Pure Python."""
