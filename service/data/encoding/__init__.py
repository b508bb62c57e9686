"""From interpreted columns to features. `learning` finds the encoding, which a model keeps as its `Inputs`.

`design` applies it to training rows and new rows alike.
"""
