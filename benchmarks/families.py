"""The other families beside glmnet and adelie: the solver alone, and for real files the library and HTTP too."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import shapes
from benchmarks.compare import print_details, print_times, race
from benchmarks.libraries import OURS, PEERS
from benchmarks.markdown import duration, print_header, print_row
from benchmarks.measure import best_time
from service import train
from tests.service.harness import Server

RIVALS = ["glmnet", "adelie"]


def warm_time(work: Callable[[], object]) -> float:
    def run() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    run()
    return best_time(run)


def whole_requests(file: Path, options: dict, server: Server) -> list[float]:
    """From the file's bytes to a model, with the default grid and folds: by the library, and over HTTP."""
    content = file.read_bytes()
    return [
        warm_time(lambda: train(content, **options)),
        warm_time(lambda: server.client.post("/fit", data=options, files={"file": content}).raise_for_status()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, parents=[shapes.arguments()])
    parser.add_argument("shapes", nargs="*", choices=[*shapes.FAMILY_RECIPES, *shapes.FAMILY_REAL], help="default: all")
    parser.add_argument("--data", type=Path, help="the directory of the real data sets")
    arguments = parser.parse_args()
    for peer in RIVALS:
        PEERS[peer].install()
    results, libraries = {}, [OURS.name, *RIVALS]
    print_header("time", "n × p", *libraries, "against the faster peer")
    for name in arguments.shapes or [*shapes.FAMILY_RECIPES, *(shapes.FAMILY_REAL if arguments.data else ())]:
        problem = shapes.load(name, arguments.seed, arguments.scale, arguments.order, arguments.data)
        results[name] = race(problem, RIVALS, patience=1)
        print_times(name, problem, results[name], RIVALS)
    print_details(results, libraries)
    if real := [name for name in results if name in shapes.FAMILY_REAL]:
        print_header("from the file", "library", "over HTTP", "the faster peer, from a matrix")
        with TemporaryDirectory() as directory, Server(Path(directory)) as server:
            for name in real:
                (file, options), peer = shapes.FAMILY_REAL[name], min(results[name][peer].seconds for peer in RIVALS)
                times = whole_requests(arguments.data / file, options, server)
                print_row(name, *(f"{duration(own)} ({peer / own:.1f}x)" for own in times), duration(peer))


if __name__ == "__main__":
    main()
