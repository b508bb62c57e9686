"""Time each algorithm on shapes near the boundaries between them, to check the choice in `solver.families.gaussian`.

python -m benchmarks.algorithms
"""

import time

import solver
from benchmarks.markdown import duration, print_header, print_row
from benchmarks.shapes import Recipe, pose
from solver.families.gaussian import choose_algorithm

DENSE = [(60, 250), (60, 600), (200, 400), (200, 900), (500, 800), (500, 1500), (1000, 1500), (1000, 2500)]
SPARSE = [(2000, 500, 0.01), (2000, 1500, 0.01), (20_000, 500, 0.002), (20_000, 1500, 0.002), (20_000, 1500, 0.02)]


def seconds(problem, algorithm: str) -> float:
    options, times = solver.Options(lambdas=problem.lambdas, fold_ids=problem.fold_ids), []
    while sum(times) < 0.5:
        start = time.perf_counter()
        solver.fit(problem.X, problem.y, options, algorithm=algorithm)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    solver.warm_up()
    recipes = [Recipe(n, p, 20, correlation=0.5) for n, p in DENSE]
    recipes += [Recipe(n, p, 50, density=density) for n, p, density in SPARSE]
    print_header("n × p", "density", "tall", "wide or sweeps", "chosen")
    for recipe in recipes:
        problem = pose(*recipe.draw(0))
        times = [seconds(problem, algorithm) for algorithm in ("tall", "sweeps" if recipe.density else "wide")]
        chosen = choose_algorithm(*problem.X.shape, problem.X.nnz if recipe.density else None, solver.Options())
        print_row(f"{recipe.rows:,} × {recipe.columns:,}", str(recipe.density or 1), *map(duration, times), chosen)


if __name__ == "__main__":
    main()
