"""Turns legacy OpKernel classes into PHI kernel functions. See docs/migration.md."""
