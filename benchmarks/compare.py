"""Run the whole cross-validated job in our solver and in each peer, on the same data, grid and folds."""

import argparse
import json
import sys
from dataclasses import asdict
from math import inf
from pathlib import Path

from scipy import sparse

from benchmarks import shapes
from benchmarks.libraries import ENVIRONMENTS, ONE_CORE, OURS, PEERS, RIDGE_CV
from benchmarks.libraries.problem import Problem
from benchmarks.markdown import megabytes, multiple, print_header, print_row, time_taken
from benchmarks.measure import Measurement, measure

RESULTS = ENVIRONMENTS / "results.json"


def race(problem: Problem, peers: list[str], patience: float) -> dict[str, Measurement]:
    """Measure us, then the peers, cutting off those that are clearly not the fastest."""
    results = {OURS.name: measure(OURS, problem)}
    limit = patience * max(30, 3 * results[OURS.name].seconds)
    favourite = likely_fastest(problem)
    for name in sorted(peers, key=lambda name: name != favourite):
        try:
            result = measure(PEERS[name], problem, limit)
        except RuntimeError as error:
            print(error, file=sys.stderr)
            result = Measurement(name, ONE_CORE, seconds=inf)
        results[name] = result
        if result.finished:
            limit = min(limit, patience * max(2, min(3 * result.seconds, result.seconds + 5)))
    return results


def likely_fastest(problem: Problem) -> str:
    rows, columns = problem.X.shape
    if sparse.issparse(problem.X) or problem.family != "gaussian" or problem.l1_ratio < 1:
        return "glmnet"
    if rows <= columns:
        return "adelie"
    return "scikit-learn" if rows >= 4 * columns else "glmnet"


def print_times(name: str, problem: Problem, results: dict[str, Measurement], peers: list[str]) -> None:
    ours, theirs = results[OURS.name], [results[peer] for peer in peers]
    fastest = min(theirs, key=lambda result: result.seconds, default=None)
    lead = multiple(ours, fastest) if fastest else "–"
    print_row(name, "{:,} × {:,}".format(*problem.X.shape), *map(time_taken, [ours, *theirs]), lead)


def print_ridge_cv(problem: Problem, ours: Measurement, peers: list[str]) -> None:
    """A row of its own, since it does less than the job."""
    theirs = measure(RIDGE_CV, problem)
    cells = (time_taken(theirs) if peer == "scikit-learn" else "" for peer in peers)
    print_row("the same, beside `RidgeCV`", "", time_taken(ours), *cells, multiple(ours, theirs))


def print_details(results: dict[str, dict[str, Measurement]], libraries: list[str]) -> None:
    for title, cell in {
        "KKT violation": lambda result: f"{result.kkt_violation:.1e}",
        "added memory": lambda result: megabytes(result.added_bytes),
        "lowest CV error": lambda result: f"{result.cv_deviance:.5g}",
        "folds at once × threads": lambda result: f"{result.cores.workers} × {result.cores.threads}",
    }.items():
        print_header(title, *libraries)
        for name, row in results.items():
            print_row(name, *(cell(row[library]) if row[library].finished else "–" for library in libraries))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, parents=[shapes.arguments()])
    known = (*shapes.SYNTHETIC, *shapes.REAL)
    parser.add_argument("shapes", nargs="*", help=f"any of {', '.join(known)} (default: all that are at hand)")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="give none to time only us")
    parser.add_argument("--data", type=Path, help="the directory of the real data sets")
    parser.add_argument("--patience", type=float, default=1, help="let slow peers run this many times as long")
    parser.add_argument("--output", type=Path, default=RESULTS, help="the JSON file to write")
    arguments = parser.parse_args()
    at_hand = known if arguments.data else shapes.SYNTHETIC
    arguments.shapes = arguments.shapes or at_hand
    for name in set(arguments.shapes) - set(at_hand):
        parser.error(f"{name} needs --data" if name in known else f"unknown shape {name}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    for peer in arguments.peers:
        PEERS[peer].install()
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    libraries, results = [OURS.name, *arguments.peers], {}
    print_header("time", "n × p", *libraries, "against the fastest peer")
    for name in arguments.shapes:
        problem = shapes.load(name, arguments.seed, arguments.scale, arguments.order, arguments.data)
        results[name] = race(problem, arguments.peers, arguments.patience)
        print_times(name, problem, results[name], arguments.peers)
        arguments.output.write_text(json.dumps(results, default=asdict, indent=1))
        if problem.l1_ratio == 0 and "scikit-learn" in arguments.peers:
            print_ridge_cv(problem, results[name][OURS.name], arguments.peers)
    print_details(results, libraries)
    print(f"\nSaved to {arguments.output}", file=sys.stderr)


if __name__ == "__main__":
    main()
