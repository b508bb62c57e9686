"""From a request's bytes to its validated options and its data."""

from service.parsing.body import Body, Parsed, parse, parse_document
from service.parsing.schemas import ColumnsRequest, FitRequest, ModelRequest, PredictRequest, ScoreRequest

__all__ = [
    "Body",
    "ColumnsRequest",
    "FitRequest",
    "ModelRequest",
    "Parsed",
    "PredictRequest",
    "ScoreRequest",
    "parse",
    "parse_document",
]
