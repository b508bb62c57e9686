"""The routes. Each parses, calls and returns; errors rise to the gateway."""
