"""The memory that the solver adds, beside its allowance, and how its time grows with the rows."""

import argparse
from dataclasses import replace

from benchmarks import shapes
from benchmarks.libraries import OURS
from benchmarks.libraries.problem import Problem
from benchmarks.markdown import duration, megabytes, print_header, print_row
from benchmarks.measure import measure

FIXED_BYTES = 200e6
GROWTH = 10  # in rows
ALLOWED_GROWTH = 12  # in time


def allowance(problem: Problem) -> float:
    """Bytes: beyond a fixed amount, 10% of X and the fold moments on tall data, and twice X on wide data.

    The other families, on tall data, may add one X.
    """
    rows, columns = problem.X.shape
    if problem.family != "gaussian":
        return problem.X.nbytes
    if rows <= columns:
        return FIXED_BYTES + 2 * problem.X.nbytes
    return FIXED_BYTES + 0.1 * problem.X.nbytes + (problem.fold_ids.max() + 1) * (columns + 1) ** 2 * 8


def print_growth(name: str, recipe: shapes.Recipe, seed: int, order: str) -> None:
    """Measure the shape, then the same with more rows."""
    first = None
    for factor in (1, GROWTH):
        problem = shapes.pose(*replace(recipe, rows=recipe.rows * factor).draw(seed), seed, order, family=recipe.family)
        result, allowed = measure(OURS, problem), allowance(problem)
        first = first or result
        growth = result.seconds / first.seconds
        print_row(
            name,
            "{:,} × {:,}".format(*problem.X.shape),
            *map(megabytes, (problem.X.nbytes, result.added_bytes, allowed)),
            duration(result.seconds),
            f"{growth:.1f}x",
            "yes" if result.added_bytes <= allowed and growth <= ALLOWED_GROWTH else "NO",
        )


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__, parents=[shapes.arguments()]).parse_args()
    print_header(
        "shape", "n × p", "X", "added", "allowed", "time", f"growth (at most {ALLOWED_GROWTH}x)", "within both"
    )
    for name in ("tall", "wide", "logistic-tall", "poisson"):
        recipe = (shapes.RECIPES | shapes.FAMILY_RECIPES)[name].scaled(arguments.scale)
        print_growth(name, recipe, arguments.seed, arguments.order)
    print_growth("cox", replace(shapes.FAMILY_RECIPES["cox"], rows=30_000), arguments.seed, arguments.order)


if __name__ == "__main__":
    main()
