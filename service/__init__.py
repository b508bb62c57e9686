"""The HTTP service around `solver`: bytes → table → design matrix → fit → model document → store."""
