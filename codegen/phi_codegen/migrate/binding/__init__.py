"""Pairs the names that a legacy operator uses with the parameters of a PHI kernel."""
