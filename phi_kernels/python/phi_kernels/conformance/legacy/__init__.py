"""`conform --against`: a legacy operator in another Python's Paddle is the reference."""
