"""What requests share: the memory budget, the cores, the pool of fits, jobs, and the models in use."""
