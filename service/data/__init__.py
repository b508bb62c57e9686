"""From a table as it came to the matrix that is fitted or predicted from. Data passes through three steps, in order.

`formats` reads it into a `Table`, and `sources` does so a chunk at a time for files too large for memory. `columns`
decides what the cells mean. `encoding` turns them into features.
"""
