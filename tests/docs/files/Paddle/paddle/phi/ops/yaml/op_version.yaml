# Marks the folder as Paddle's own.
