"""`migrate --out`: legacy operators as a plug-in folder."""
