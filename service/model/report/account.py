"""How a model was fitted and what it left out, and its warnings sorted by what they ask of the reader."""

from typing import NamedTuple

import numpy as np

from service.errors import counted, listed, quoted
from service.model import Model
from service.model.report import headline
from service.model.report.choice import Choice
from service.model.report.wording import number, option, shortened

_MOST_WARNINGS = 50  # far more than a fit gives; an imported model may have any number
_WARNING_LENGTH = 1500
_ROWS_LEFT_OUT = ("missing_target", "dropped_rows")  # the codes of the warnings that tell of them
_CONSTRAINTS = {
    "positive": "No coefficient could be negative.",
    "lower_bounds": "Some coefficients had a lower bound.",
    "upper_bounds": "Some coefficients had an upper bound.",
    "penalty_factors": "Some features had a penalty factor of their own.",
}


class LeftOut(NamedTuple):
    """The names that have no coefficient."""

    columns: list[str]  # that gave no feature, and have no part in a prediction or its target
    features: list[str]  # whose coefficients are all zero

    @classmethod
    def of(cls, model: Model) -> LeftOut:
        """A model's."""
        inputs, zero = model.inputs, np.ones(len(model.feature_names), np.bool_)
        zero[model.own_point.features] = False
        used = {inputs.target, inputs.event_column, inputs.offset_column, inputs.exposure_column, inputs.weight_column}
        unused = (column["name"] for column in inputs.columns if column["kind"] == "unused")
        features = [model.feature_names[at] for at in np.flatnonzero(zero).tolist()]
        return cls([name for name in unused if name not in used], features)


class Warnings(NamedTuple):
    """The messages to show."""

    first: dict[str, list[str]]  # by heading, those that come before any figure
    notes: list[str]
    n_hidden: int

    @classmethod
    def of(cls, model: Model) -> Warnings:
        """A model's. An older one's have no level, so any of them may be a doubt."""
        shown = model.warnings[:_MOST_WARNINGS]
        told = [one for one in shown if one.level != "note" or one.code not in _ROWS_LEFT_OUT]  # see `_rows_left_out`
        doubts, unsorted, notes = (
            [shortened(one.message, _WARNING_LENGTH) for one in told if one.level == level]
            for level in ("doubt", None, "note")
        )
        first = {"Doubts": doubts + headline.doubts(model), "Warnings": unsorted}
        return cls({title: own for title, own in first.items() if own}, notes, len(model.warnings) - len(shown))


def account(model: Model, choice: Choice, left_out: LeftOut) -> dict[str, str]:
    """Sentences by topic, for the topics on which there is something to say."""
    topics = {
        "Choice of λ": [f"{choice.rule}.", *choice.details] if choice.details else [],
        "Settings": _settings(model),
        "Rows left out": _rows_left_out(model),
        "Columns left out": [f"{listed(left_out.columns)}."] if left_out.columns else [],
        "Features dropped": _dropped(model, left_out.features),
        "Solver": [certificate(model)],
    }
    return {topic: " ".join(sentences) for topic, sentences in topics.items() if sentences}


def _settings(model: Model) -> list[str]:
    sentences = [sentence for name, sentence in _CONSTRAINTS.items() if option(model, name, object)]
    if option(model, "standardize", bool) is False:
        sentences.append("The features were penalised in their own units.")
    if option(model, "fit_intercept", bool) is False:
        sentences.append("No intercept was fitted.")
    if (weights := model.inputs.weight_column) is not None:
        sentences.append(f"The rows were weighted by {quoted(weights)}, and any of weight 0 were left out.")
    return sentences


def _rows_left_out(model: Model) -> list[str]:
    told = (one.message for one in model.warnings[:_MOST_WARNINGS] if one.code in _ROWS_LEFT_OUT)
    sentences = [shortened(message, _WARNING_LENGTH) for message in told]
    if skipped := option(model, "skip_rows", list):
        sentences.append(f"The request skipped {counted(len(skipped), 'line')} of the file.")
    if model.holdout:
        which = ", the latest" if option(model, "time_column", str) else ""
        sentences.append(f"The holdout has {counted(model.holdout.n_samples, 'row')}{which}.")
    return sentences


def _dropped(model: Model, features: list[str]) -> list[str]:
    if not features:
        return []
    caveat = ["A column may still act through a curve or a product."] if model.inputs.terms else []
    return [f"{listed(features)}.", *caveat]


def certificate(model: Model) -> str:
    """Whether the solver reached the optimum."""
    violation = f"worst KKT violation is {number(model.kkt_violation, 2)}"
    violation += "" if model.relax_gamma is None else ", before relaxing"
    if model.converged:
        return f"It converged (the {violation}). That vouches for the arithmetic, not for the predictions."
    return f"It did not converge, on all the rows or in a fold. On all the rows, the {violation}."
