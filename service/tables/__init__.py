"""Everything between a request's data and the arrays that are fitted or predicted from.

A source is read into a `Table` (`reading`), its text becomes numbers, dates and categories (`kinds`), a mergeable
`Summary` of those gives the model's `Inputs`, and a `Plan` of the inputs gives the design matrix (`design`).
"""

from service.tables.encoder import Design, Encoder
from service.tables.errors import TableError, TooLarge
from service.tables.inputs import Inputs
from service.tables.limits import Limits
from service.tables.options import ColumnOptions, ReadOptions
from service.tables.preview import Preview, preview
from service.tables.sources import Csr, Matrix, Rows, Source, Upload
from service.tables.training import TrainingSet, training_set

__all__ = [
    "ColumnOptions",
    "Csr",
    "Design",
    "Encoder",
    "Inputs",
    "Limits",
    "Matrix",
    "Preview",
    "ReadOptions",
    "Rows",
    "Source",
    "TableError",
    "TooLarge",
    "TrainingSet",
    "Upload",
    "preview",
    "training_set",
]
