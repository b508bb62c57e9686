"""What the cells of a table mean: which are numbers, dates or categories, and which rows count.

`rows` interprets one chunk, and `survey` learns what only all the chunks together show.
"""
