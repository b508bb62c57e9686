"""What all the report's sentences share: how numbers and names are printed, and how each family speaks."""

from typing import NamedTuple

from service.model import Model
from solver.options import FamilyName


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


def option[Value](model: Model, name: str, kind: type[Value]) -> Value | None:
    """An option that the fit is known to have been given. An imported model may record anything."""
    value = model.provenance.options.get(name) if model.provenance else None
    return value if isinstance(value, kind) else None


def vocabulary(model: Model) -> Vocabulary:
    """That of its family, unless the target was logged."""
    return _LOGGED if model.inputs.log_target else VOCABULARIES[model.family]


def method(model: Model) -> str:
    """The kind of model."""
    ratio = model.l1_ratio
    name = "Lasso" if ratio == 1 else "Ridge regression" if ratio == 0 else f"Elastic net (L1 share {number(ratio)})"
    if regression := VOCABULARIES[model.family].regression:
        name = f"{'Unpenalised' if model.lambda_ == 0 else name.removesuffix(' regression')} {regression} regression"
    elif model.lambda_ == 0:
        return "Least squares"
    return name if model.relax_gamma is None else f"{name}, relaxed,"
