"""Workloads that run on our kernels and on PyTorch, and their timing."""
