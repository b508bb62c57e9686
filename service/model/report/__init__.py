"""A model as one self-contained HTML file."""

import os

# Matplotlib must write its list of fonts somewhere. Where little is writable, a place was found for the kernels.
if _cache := os.environ.get("NUMBA_CACHE_DIR"):
    os.environ.setdefault("MPLCONFIGDIR", os.path.join(_cache, "matplotlib"))
