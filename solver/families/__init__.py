"""The losses. Each family gives a `PathSolver`, and nothing above it knows which."""
