"""Files too large for memory, as pieces that threads or a Dask cluster read a chunk at a time.

`roots` finds the files, `pieces` cuts them up, and a `Runner` does some work on each piece.
"""
