"""What a reader should know first: the doubts about a model, and its chief figures."""

import math
from typing import NamedTuple

from service.errors import counted
from service.model import Model
from service.model.report.choice import Choice
from service.model.report.wording import VOCABULARIES, number, vocabulary


class Fact(NamedTuple):
    """One figure of the headline."""

    label: str
    value: str
    note: str
    doubtful: bool = False


def headline(model: Model) -> list[Fact]:
    """How well the model predicts, and then what it is."""
    words = vocabulary(model)
    return [
        _cross_validated(model),
        *_typical_error(model),
        *_ranking(model),
        *_holdout(model),
        Fact(f"Training {words.explained}", *_r2(model.r2, "On the fitted rows, which flatter a model")),
        _kept(model),
        Fact("Penalty λ", number(model.lambda_), Choice.of(model).rule),
    ]


def doubts(model: Model) -> list[str]:
    """Those that its figures raise, and its warnings do not."""
    found = []
    if not model.converged and not _warned(model, "not_converged", "fold_not_converged"):
        found.append("The fit, or one of its folds, did not converge.")
    if not _warned(model, "no_signal"):
        failed = " or ".join(where for where, r2 in _held_out(model).items() if r2 <= 0)
        found += [f"The model does not beat one without features {failed}."] if failed else []
    return found


def predicts(model: Model) -> bool:
    """Whether rows that it had not seen show that its features predict."""
    tested = min(_held_out(model).values(), default=0) > 0
    return tested and bool(model.coefficients) and not _warned(model, "no_signal")


def _warned(model: Model, *codes: str) -> bool:
    return any(warning.code in codes for warning in model.warnings)


def _held_out(model: Model) -> dict[str, float]:
    """The share explained, by where it was measured."""
    tests = {"in cross-validation": model.cv, "on the holdout": model.holdout}
    return {where: test.r2 for where, test in tests.items() if test and test.r2 is not None}


def _cross_validated(model: Model) -> Fact:
    label = f"Cross-validated {vocabulary(model).explained}"
    if model.cv is None:
        return Fact(label, "–", "Not cross-validated")
    scale = "it is small even for a useful model" if model.family == "cox" else "0 is no use, and 1 is perfect"
    return _tested(label, model.cv.r2, f"On held-out rows: {scale}", _warned(model, "no_signal"))


def _typical_error(model: Model) -> list[Fact]:
    """Where the target has units. A holdout's is in those even if the target was logged."""
    if model.family != "gaussian":
        return _absolute_error(model)
    if model.holdout and model.holdout.mse is not None:
        mse, where, logged = model.holdout.mse, "the holdout", False
    elif model.cv:
        mse, where, logged = model.cv.curve("gaussian")[0][model.index], "held-out rows", bool(model.inputs.log_target)
    else:
        return []
    if not 0 <= mse < (1e5 if logged else math.inf):  # an imported model may hold anything
        return []
    if logged:
        note = f"A factor, up or down: root mean square of the log, on {where}"
        return [Fact("Typical error", f"×{number(math.exp(math.sqrt(mse)), 4)}", note)]
    return [Fact("Typical error", f"±{number(math.sqrt(mse))}", f"Root mean square on {where}, in the target's units")]


def _absolute_error(model: Model) -> list[Fact]:
    for where, test in {"the holdout": model.holdout, "held-out rows": model.cv}.items():
        if test and test.mae is not None:
            return [Fact("Typical error", f"±{number(test.mae)}", f"Mean absolute on {where}, in the target's units")]
    return []


def _ranking(model: Model) -> list[Fact]:
    """How well the held-out rows were told apart, where the family has such figures."""
    labels = {
        "auc": ("Out-of-fold AUC", "0.5 is chance, and 1 is perfect"),
        "accuracy": ("Out-of-fold accuracy", "The share of rows labelled rightly"),
        "concordance": ("Out-of-fold concordance", "0.5 is chance, and 1 is perfect"),
    }
    figures = ((getattr(model.cv, name, None), *words) for name, words in labels.items())
    return [Fact(label, f"{value:.3f}", note) for value, label, note in figures if value is not None]


def _holdout(model: Model) -> list[Fact]:
    if model.holdout is None:
        return []
    note = f"On {counted(model.holdout.n_samples, 'row')} kept from the whole fit"
    return [_tested(f"Holdout {VOCABULARIES[model.family].explained}", model.holdout.r2, note)]


def _tested(label: str, r2: float | None, note: str, doubted: bool = False) -> Fact:
    return Fact(label, *_r2(r2, note), doubtful=doubted or (r2 is not None and r2 <= 0))


def _r2(value: float | None, note: str) -> tuple[str, str]:
    if value is None:
        return "–", "Undefined for a constant target"
    return f"{value:z.3f}".replace("-", "−") if abs(value) < 100 else number(value), note


def _kept(model: Model) -> Fact:
    kept, total = len(model.coefficients), model.n_outputs * len(model.feature_names)
    if not kept:
        note = "The model uses no feature"
    elif kept == total:
        note = "None is zero"
    else:
        note = "The other is zero" if total - kept == 1 else f"The other {total - kept:,} are zero"
    value = f"All {total:,}" if kept == total > 1 else f"{kept:,} of {total:,}"
    return Fact(f"{vocabulary(model).kept.capitalize()}s kept", value, note)
