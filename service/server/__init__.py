"""The HTTP service: routes over `training` and `model`, and all that it takes to operate them."""
