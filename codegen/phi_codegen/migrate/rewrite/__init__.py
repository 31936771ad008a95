"""Rewrites the functions that take an ExecutionContext."""
