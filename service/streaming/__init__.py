"""Fitting a `source`: files too large to upload, read a chunk at a time by threads or by a Dask cluster.

Files are found (`roots`) and cut into `pieces`. A `survey` of every piece learns what an upload learns from its
table, and each piece's rows become moments (`passes`), which merge in the files' order.
"""

from service.streaming.fitting import check_source, fit_source

__all__ = ["check_source", "fit_source"]
