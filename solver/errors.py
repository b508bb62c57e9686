"""The ways a fit ends without a result."""


class InputError(ValueError):
    """The data or the options cannot be fitted; the message names the cause."""


class Cancelled(Exception):
    """The caller stopped the fit through its `Control`."""
