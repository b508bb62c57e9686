"""The losses. Squared error has algorithms of its own; each of the others is a `Family`, for Newton's method."""

from solver.families.binomial import Binomial
from solver.families.cox import Cox
from solver.families.family import Family
from solver.families.multinomial import Multinomial
from solver.families.tweedie import Tweedie
from solver.options import FamilyName

FAMILIES: dict[FamilyName, type[Family]] = {
    "binomial": Binomial,
    "multinomial": Multinomial,
    "poisson": Tweedie,
    "tweedie": Tweedie,
    "gamma": Tweedie,
    "cox": Cox,
}
