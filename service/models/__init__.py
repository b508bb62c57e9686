"""The model document: made by a fit, checked on import, and used to predict and score."""
