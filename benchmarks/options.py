"""What the options cost beside the plain lasso, and our elastic net beside scikit-learn's ElasticNetCV."""

import argparse
from dataclasses import replace
from functools import partial
from timeit import timeit

import numpy as np

import solver
from benchmarks import shapes
from benchmarks.libraries import OURS, PEERS
from benchmarks.libraries.problem import Problem
from benchmarks.markdown import duration, multiple, print_header, print_row, time_taken
from benchmarks.measure import best_time, measure

SHAPES = ("tall", "collinear", "wide")
L1_RATIO = 0.5


def seconds(problem: Problem, **options) -> float:
    """Our time on a grid of the problem's length and span, from the λmax that the options lead to."""
    grid = {"n_lambdas": len(problem.lambdas), "lambda_min_ratio": problem.lambdas[-1] / problem.lambdas[0]}
    fit = partial(solver.fit, problem.X, problem.y, solver.Options(fold_ids=problem.fold_ids, **grid, **options))
    return best_time(lambda: timeit(fit, number=1))


def print_costs(name: str, problem: Problem, seed: int) -> None:
    rng = np.random.default_rng(seed)
    rows, columns = problem.X.shape
    variants = (
        {"weights": rng.uniform(0.5, 2, rows)},
        {"penalty_factors": rng.uniform(0.5, 2, columns)},
        # True coefficients are standard normal, so about a third of them lie beyond these bounds.
        {"lower_bounds": np.full(columns, -1.0), "upper_bounds": np.full(columns, 1.0)},
    )
    plain, times = seconds(problem), [seconds(problem, **options) for options in variants]
    print_row(name, duration(plain), *(f"{duration(time)} ({time / plain:.2f}x)" for time in times))


def print_elastic_net(name: str, problem: Problem, patience: float) -> None:
    problem = replace(problem, lambdas=problem.lambdas / L1_RATIO, l1_ratio=L1_RATIO)
    ours = measure(OURS, problem)
    peer = measure(PEERS["scikit-learn"], problem, limit=patience * max(10, 3 * ours.seconds))
    violations = (f"{result.kkt_violation:.1e}" if result.finished else "–" for result in (ours, peer))
    print_row(name, time_taken(ours), time_taken(peer), multiple(ours, peer), *violations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, parents=[shapes.arguments()])
    parser.add_argument("shapes", nargs="*", default=SHAPES, help=f"default: {', '.join(SHAPES)}")
    parser.add_argument("--patience", type=float, default=1, help="let scikit-learn run this many times as long")
    arguments = parser.parse_args()
    problems = {name: shapes.load(name, arguments.seed, arguments.scale, arguments.order) for name in arguments.shapes}
    solver.warm_up()
    print_header("time", "plain lasso", "weights", "penalty factors", "bounds")
    for name, problem in problems.items():
        print_costs(name, problem, arguments.seed)
    print_header(f"l1_ratio {L1_RATIO}", OURS.name, "scikit-learn", "multiple", "our KKT violation", "theirs")
    for name, problem in problems.items():
        print_elastic_net(name, problem, arguments.patience)


if __name__ == "__main__":
    main()
