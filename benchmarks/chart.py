"""Draw time against accuracy from the results that `benchmarks.compare` saved."""

import argparse
import json
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from benchmarks.compare import RESULTS
from benchmarks.libraries import OURS, PEERS, ROOT

COLOURS = ("#000000", "#0072b2", "#e69f00", "#009e73", "#cc79a7")  # told apart by colour-blind readers
MARKERS = "os^Dv"
ROUNDING = 1e-16  # where a violation of 0 is drawn


def draw(results: dict[str, dict[str, dict]]) -> Figure:
    """One point for each library on each data set that it finished."""
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for library, colour, marker in zip((OURS.name, *PEERS), COLOURS, MARKERS, strict=True):
        points = [
            (row[library]["seconds"] / row[OURS.name]["seconds"], max(row[library]["kkt_violation"], ROUNDING))
            for row in results.values()
            if library in row and row[library]["finished"]
        ]
        if points:
            axes.plot(*zip(*points, strict=True), marker, color=colour, alpha=0.8, label=library)
    axes.set(xscale="log", yscale="log", xlabel=f"time, as a multiple of {OURS.name}'s", ylabel="worst KKT violation")
    axes.set_title("A point per data set; lower left is better. Runs that were cut off are not shown.", fontsize=10)
    axes.set_xticks([1, 2, 5, 10, 20, 50, 100])
    axes.xaxis.set(major_formatter="{x:g}×", minor_formatter="")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8")
    axes.legend(loc="lower right")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path, default=RESULTS)
    parser.add_argument("--output", type=Path, default=ROOT / "docs/time-accuracy.svg")
    arguments = parser.parse_args()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fixed"}):  # text stays text; ids repeat
        draw(json.loads(arguments.results.read_text())).savefig(arguments.output, metadata={"Date": None})


if __name__ == "__main__":
    main()
