"""The HTTP surface: who may call, the routes, and their description."""
