"""Whole networks: a graph, the passes over it, and the launch contexts that run it."""
