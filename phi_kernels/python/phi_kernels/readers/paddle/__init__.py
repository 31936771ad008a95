"""Paddle: `pir` and `legacy` read the two formats into the same nodes, which `lowering` runs."""
