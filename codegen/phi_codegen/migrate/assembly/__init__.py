"""Puts converted code into its files."""
