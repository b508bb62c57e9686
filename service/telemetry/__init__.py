"""What an operator sees: logs, metrics and the time each phase took."""
