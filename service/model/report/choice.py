"""How a model's λ was chosen, as far as its document shows. An older or imported one may not record its options."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from service.errors import counted, quoted
from service.model import Model
from service.model.report.wording import number, option, vocabulary

_FOLDS = {
    "time_column": ("time-ordered folds", "Each period of {} after the first was predicted from the earlier ones."),
    "group_column": ("folds of whole groups", "Rows with the same {} stayed in one fold."),
    "fold_column": ("given folds", "The column {} gave each row's fold."),
}


@dataclass(frozen=True)
class Choice:
    """The words for it."""

    rule: str  # a phrase, for the headline
    among: str  # which models the rules chose from, unless that was all of them
    details: list[str]  # sentences

    @classmethod
    def of(cls, model: Model) -> Self:
        """A model's."""
        cap = _cap(model)
        among = "" if cap is None else f" among models with at most {counted(cap, vocabulary(model).kept)}"
        rule, meaning = _rule(model, among)
        return cls(rule, among, [sentence for sentence in (meaning, _folds(model)[1], *_tuned(model)) if sentence])


def _rule(model: Model, among: str) -> tuple[str, str]:
    """The rule in a phrase, and what more there is to say of it."""
    match model.chosen_by:
        case "lambda":
            return "Fixed in the request", ""
        case "l1_budget" if model.lambda_ == 0:
            return "No penalty was needed to stay within the L1 budget", ""
        case "l1_budget":
            return "Set by the L1 budget", "The budget limits the coefficients' total size, as the penalty measures it."
        case None:
            return "The model does not say how it was chosen", ""
        case _ if len(model.path.lambdas) == 1:
            return "The only λ on the path", ""
        case "min":
            return f"The least error{among}, {_folds(model)[0]}", ""
        case "1se":
            return f"The largest λ within one standard error of the least error{among}, {_folds(model)[0]}", ""
        case _:
            return _criterion(model, among)


def _criterion(model: Model, among: str) -> tuple[str, str]:
    name, meaning = str(model.chosen_by).upper(), "It weighs the fit to the training rows against the model's size."
    if model.n_outputs * len(model.feature_names) >= model.n_samples:
        name = "extended BIC" if name == "BIC" else "corrected AIC (AICc)"
        meaning += f" This stricter form is used where there are at least as many {vocabulary(model).kept}s as rows."
    if model.path.n_nonzero.max() > model.n_samples / 2:
        meaning += " It passes over models with more degrees of freedom than half the rows, if there are others."
    # Without the options, nothing shows whether `max_features` ruled out a model that scored less.
    return f"The least {name}{among}" if model.provenance else f"Chosen by the {name}", meaning


def _folds(model: Model) -> tuple[str, str]:
    """Where the error was measured, and how the rows were divided. Folds that came as a list leave no record."""
    if model.cv is None:
        return "in cross-validation", ""
    count, where, how = model.cv.n_folds, f"in {model.cv.n_folds}-fold cross-validation", ""
    for name, (kind, sentence) in _FOLDS.items():
        if column := option(model, name, str):
            where, how = f"in {count} {kind}", sentence.format(quoted(column))
    return "on one validation split" if count == 1 else where, how


def _tuned(model: Model) -> list[str]:
    """What else cross-validation chose."""
    sentences = []
    if len(option(model, "l1_ratios", list) or ()) > 1:
        sentences.append(f"Of the L1 shares that were tried, {number(model.l1_ratio)} had the least error.")
    if (gamma := model.relax_gamma) is not None:
        left = "none" if gamma == 0 else "all" if gamma == 1 else "some"
        sentences.append(
            "Relaxing refits the kept features without a penalty, and blends the two fits. Cross-validation gave the "
            f"penalised one the share γ = {number(gamma)}, so {left} of the shrinkage remains."
        )
    return sentences


def _cap(model: Model) -> int | None:
    """The most coefficients that a model could have and be chosen.

    If no option says so, a cap still shows where `min` or `1se` is not what the whole curve would give. Both are then
    the choice among the models that are no larger than they are.
    """
    if (given := option(model, "max_features", int)) is not None or model.cv is None:
        return given
    errors, spreads = model.cv.curve(model.family)
    best = np.nan_to_num(errors, nan=np.inf).argmin()
    with np.errstate(over="ignore"):
        within = (errors <= errors[best] + np.nan_to_num(spreads[best])).argmax()
    chosen = [model.cv.lambda_min, model.cv.lambda_1se]
    if model.path.lambdas[[best, within]].tolist() == chosen:
        return None
    return int(model.path.n_nonzero[np.isin(model.path.lambdas, chosen)].max())
