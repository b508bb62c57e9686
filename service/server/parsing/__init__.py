"""From a request's bytes to its validated options and its data."""
