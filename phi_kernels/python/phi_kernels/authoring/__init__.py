"""Plug-in folders: starting, building and opening them."""
