"""Running fits: the memory they may take, the pool they share, and jobs."""
