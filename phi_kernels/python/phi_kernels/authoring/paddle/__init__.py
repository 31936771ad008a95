"""Building a plug-in for the installed Paddle."""
