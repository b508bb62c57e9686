"""A model's facts in plain words."""

from typing import NamedTuple

from service.errors import counted
from service.model import Model
from solver.options import FamilyName

_RULES = {
    "min": "The least error in {folds}-fold cross-validation",
    "1se": "The largest within one standard error of the best, in {folds}-fold cross-validation",
    "aic": "The least AIC, without cross-validation",
    "bic": "The least BIC, without cross-validation",
    "lambda": "Fixed in the request, without cross-validation",
    "l1_budget": "Set by the L1 budget, without cross-validation",
    None: "The model does not say how it was chosen",
}


class Vocabulary(NamedTuple):
    """How one family speaks of its models."""

    regression: str | None  # its name; None for the usual kind
    linear: str  # what the intercept and the coefficients add up to
    ratio: str | None = None  # e to the power of a coefficient
    multiplied: str | None = None  # what that ratio is a factor on
    error: str = "deviance"
    explained: str = "deviance explained"
    kept: str = "feature"  # what there is one of for each coefficient


VOCABULARIES: dict[FamilyName, Vocabulary] = {
    "gaussian": Vocabulary(None, "A prediction", error="squared error", explained="R²"),
    "binomial": Vocabulary("logistic", "The log of the odds", "Odds ratio", "the odds"),
    "multinomial": Vocabulary(
        "multinomial",
        "Each class's score",
        "Odds ratio",
        "the odds of its class against a class without that feature",
        kept="coefficient",
    ),
    "poisson": Vocabulary("Poisson", "The log of the expected count", "Rate ratio", "the rate"),
    "tweedie": Vocabulary("Tweedie", "The log of the mean", "Mean ratio", "the mean"),
    "gamma": Vocabulary("gamma", "The log of the mean", "Mean ratio", "the mean"),
    "cox": Vocabulary("Cox", "The log of the hazard", "Hazard ratio", "the hazard"),
}
_LOGGED = Vocabulary(
    None, "The log of a prediction", "Ratio", "the prediction", "squared error of the log", "R² of the log"
)


class Fact(NamedTuple):
    """One figure of the headline."""

    label: str
    value: str
    note: str
    doubtful: bool = False


def number(value: float, digits: int = 3) -> str:
    """A few significant digits, or a whole number; with an exponent only for the very large and the very small."""
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    if -4 < int(exponent) < 6:
        text = f"{round(value, max(0, digits - 1 - int(exponent))):,.12g}"
    else:
        text = f"{float(mantissa):g}e{int(exponent)}"
    return text.replace("-", "−") if value else "0"


def shortened(text: str, length: int) -> str:
    """Printable text of at most this length. The end stays, because that is where an indicator names its level."""
    if len(text) > length:
        text = f"{text[: length // 2]}…{text[len(text) - (length - 1) // 2 :]}"
    return "".join(char if char.isprintable() else " " for char in text)


def vocabulary(model: Model) -> Vocabulary:
    """That of its family, unless the target was logged."""
    return _LOGGED if model.inputs.log_target else VOCABULARIES[model.family]


def method(model: Model) -> str:
    """The kind of model."""
    ratio, gamma = model.l1_ratio, model.relax_gamma
    name = "Lasso" if ratio == 1 else "Ridge regression" if ratio == 0 else f"Elastic net (L1 share {number(ratio)})"
    if regression := VOCABULARIES[model.family].regression:
        name = f"{'Unpenalised' if model.lambda_ == 0 else name.removesuffix(' regression')} {regression} regression"
    elif model.lambda_ == 0:
        return "Least squares"
    return name if gamma is None else f"{name}, relaxed with γ = {number(gamma)},"


def headline(model: Model) -> list[Fact]:
    """What to know first."""
    cv, kept, total = model.cv, len(model.coefficients), model.n_outputs * len(model.feature_names)
    words = vocabulary(model)
    rule = _RULES[model.chosen_by].format(folds=cv.n_folds if cv else "k")
    held_out = _r2(cv.r2, "On held-out rows") if cv else ("–", "Not cross-validated")
    return [
        Fact("Penalty λ", number(model.lambda_), rule),
        Fact(
            f"{words.kept.capitalize()}s kept",
            f"All {total:,}" if kept == total > 1 else f"{kept:,} of {total:,}",
            _dropped(kept, total),
        ),
        Fact(f"Cross-validated {words.explained}", *held_out),
        *_ranking(model),
        *_holdout(model),
        Fact(f"Training {words.explained}", *_r2(model.r2, "On the fitted rows")),
        _certificate(model),
    ]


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
    return [Fact(f"Holdout {VOCABULARIES[model.family].explained}", *_r2(model.holdout.r2, note))]


def _r2(value: float | None, note: str) -> tuple[str, str]:
    if value is None:
        return "–", "Undefined for a constant target"
    return f"{value:z.3f}".replace("-", "−") if abs(value) < 100 else number(value), note


def _dropped(kept: int, total: int) -> str:
    if not kept:
        return "The model is its intercept alone"
    return (
        "None is zero" if kept == total else f"The other {total - kept:,} {'is' if total - kept == 1 else 'are'} zero"
    )


def _certificate(model: Model) -> Fact:
    note = f"Worst KKT violation {number(model.kkt_violation, 2)}"
    if model.relax_gamma is not None:
        note += ", before relaxing"
    if model.converged:
        return Fact("Certificate", "Optimal", f"{note}: within tolerance")
    return Fact("Certificate", "Not converged", f"{note}; the fit or a fold is past its tolerance", doubtful=True)
