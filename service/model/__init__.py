"""A fitted model: its document, predicting and scoring from it, and its report."""

from service.model.model import Model

__all__ = ["Model"]
