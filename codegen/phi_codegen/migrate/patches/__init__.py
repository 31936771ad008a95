"""What a Paddle checkout must gain before it can call a migrated kernel."""
