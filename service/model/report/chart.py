"""The charts: the path, its features and its cross-validation on one axis of log λ; and the calibration of classes."""

import io
import re
import threading
import warnings
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, Locator, MaxNLocator

from service.model.records import Calibration
from service.model.report.view import PathView
from service.model.report.wording import Vocabulary, number, shortened
from solver.arrays import Floats

# One for each named feature, all dark enough to be read as text.
COLOURS = ("#1f5fbf", "#c2500a", "#12795a", "#b0306e", "#6b4bc4", "#8a6a00", "#0b7893", "#b3261e", "#55731a", "#7a5240")
_INK, _MUTED, _LINE, _FAINT = "#1c2430", "#596473", "#b4bcc8", "#e8ebf0"
_STYLE = {
    "svg.fonttype": "none",  # text stays text, which the browser sets and people can select
    "text.parse_math": False,
    "text.hinting": "none",
    "font.size": 11.5,
    "path.simplify_threshold": 0.3,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.edgecolor": _LINE,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": _FAINT,
    "xtick.color": _LINE,
    "xtick.labelcolor": _MUTED,
    "ytick.labelcolor": _MUTED,
    "ytick.left": False,
}
_LEFT, _TITLE, _BOTTOM, _LABEL_HEIGHT, _LEADER, _TICK_ROOM = 54, 48, 46, 15, 14, 60  # in pixels
_LOG_RANGE = 30  # errors that differ by more than this factor get a logarithmic axis

_drawing = threading.Lock()  # Matplotlib's style is global
warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the browser has its own fonts


class Box(NamedTuple):
    """A panel's place, in shares of its chart."""

    left: float
    bottom: float
    width: float
    height: float


class Size(NamedTuple):
    """A chart's dimensions in pixels. A phone gets a chart of its own, so that text never shrinks."""

    name: str
    width: int
    heights: tuple[int, int, int]  # of the path, the count and the cross-validation curve
    label_length: int

    def axis_width(self, view: PathView) -> float:
        """What the names leave for the axis."""
        longest = min(max(map(len, view.names[: len(COLOURS)]), default=0), self.label_length)
        return self.width - _LEFT - _LEADER - 6 - 7.2 * longest

    def panels(self, view: PathView) -> tuple[int, list[Box]]:
        """The chart's height, and the place of each panel."""
        heights = self.heights[: 2 if view.errors is None else 3]
        total = sum(heights) + _TITLE * len(heights) + _BOTTOM
        bottoms = (total - np.cumsum(np.add(heights, _TITLE))).tolist()
        left, width = _LEFT / self.width, self.axis_width(view) / self.width
        return total, [Box(left, low / total, width, high / total) for low, high in zip(bottoms, heights, strict=True)]


SIZES = (Size("wide", 620, (270, 56, 140), 24), Size("narrow", 340, (230, 50, 120), 13))


def draw(view: PathView, words: Vocabulary, size: Size) -> str:
    """An `<svg>` element. Its `.cursor` lines stand at the axis's start, for the slider to move."""
    with _drawing, matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": size.name}]):
        figure, panels = _layout(view, size)
        _draw_path(panels[0], view, size)
        _draw_counts(panels[1], view, words)
        if view.errors is not None and view.standard_errors is not None:
            _draw_errors(panels[2], view, words, view.errors, view.standard_errors)
        _draw_lambda_axis(panels, view, size)
        return _element(figure)


def draw_calibration(bins: Calibration) -> str:
    """An `<svg>` element of what happened against what was predicted."""
    with _drawing, matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": "calibration"}]):
        figure = Figure(figsize=(340 / 72, 320 / 72), dpi=72)
        axes = figure.add_axes((_LEFT / 340, _BOTTOM / 320, 0.8, 0.73))
        top = min(1.0, 1.1 * max(bins.predicted.max(initial=0.01), bins.observed.max(initial=0.01)))
        _title(axes, "Observed share", MaxNLocator(5, steps=[1, 2, 5]))
        axes.plot([0, top], [0, top], color=_MUTED, linewidth=1, linestyle=(0, (4, 3)))
        axes.plot(
            bins.predicted, bins.observed, "o-", color=COLOURS[0], markeredgecolor="white", markersize=7, clip_on=False
        )
        axes.set(xlim=(0, top), ylim=(0, top))
        axes.xaxis.set(major_locator=MaxNLocator(5, steps=[1, 2, 5]), major_formatter=axes.yaxis.get_major_formatter())
        _write(axes, "Predicted probability", (0.5, 0), (0, -38), horizontalalignment="center", color=_MUTED)
        return _element(figure)


def _element(figure: Figure) -> str:
    svg = io.StringIO()
    figure.savefig(svg, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    element = svg.getvalue()[svg.getvalue().index("<svg") :].replace('<g id="cursor"', '<g class="cursor"')
    return re.sub(r'<g id="[^"]*"', "<g", element)  # the charts would repeat each other's ids


def _layout(view: PathView, size: Size) -> tuple[Figure, list[Axes]]:
    height, boxes = size.panels(view)
    figure = Figure(figsize=(size.width / 72, height / 72), dpi=72)
    return figure, [figure.add_axes(box) for box in boxes]


def _write(axes: Axes, text: str, at: tuple[float, float], offset: tuple[float, float], **style: Any) -> None:
    """Text at some pixels' distance from a point, which is given in shares of the panel."""
    axes.annotate(text, at, offset, xycoords="axes fraction", textcoords="offset points", **style)


def _title(axes: Axes, text: str, locator: Locator | None) -> None:
    _write(axes, text, (0, 1), (-_LEFT, 19), color=_INK, weight="bold", size=12.5)
    if locator:
        axes.yaxis.set_major_locator(locator)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value, 4)))


def _draw_path(axes: Axes, view: PathView, size: Size) -> None:
    x, named, others = view.positions, view.lines[: len(COLOURS)], view.lines[len(COLOURS) :]
    _title(axes, "Standardised coefficients" if view.standardized else "Coefficients", MaxNLocator(6, steps=[1, 2, 5]))
    if view.envelope.any():
        axes.fill_between(x, view.envelope[0], view.envelope[1], color=_FAINT, linewidth=0)
    axes.axhline(0, color=_LINE, linewidth=1)
    # One line with gaps draws much faster than a hundred.
    gapped = np.column_stack([_while_active(others), np.full(len(others), np.nan)])
    axes.plot(np.tile(np.append(x, np.nan), len(others)), gapped.ravel(), color=_LINE, linewidth=0.6)
    for line, colour in reversed(list(zip(_while_active(named), COLOURS, strict=False))):
        axes.plot(x, line, color=colour, linewidth=1.7)
    low, high = axes.set_ylim(view.span)
    ends = (named[:, -1] - low) / (high - low)
    places = _spread(ends, _LABEL_HEIGHT / size.heights[0])
    for name, end, place, colour in zip(view.names, ends, places, COLOURS, strict=False):
        leader = [1, 1 + (_LEADER - 3) / size.axis_width(view)], [end, place]
        axes.plot(*leader, transform=axes.transAxes, color=colour, linewidth=0.6, clip_on=False)
        _write(axes, shortened(name, size.label_length), (1, place), (_LEADER, -4), color=colour, annotation_clip=False)


def _while_active(lines: Floats) -> Floats:
    """The lines with gaps where they rest at zero, so that none hides another there."""
    active = np.pad(lines != 0, ((0, 0), (1, 1)))
    return np.where(active[:, :-2] | active[:, 1:-1] | active[:, 2:], lines, np.nan)


def _spread(wanted: Floats, gap: float) -> Floats:
    """Places in [0, 1] near those wanted, in the same order and at least `gap` apart."""
    order, steps = np.argsort(wanted), gap * np.arange(len(wanted))
    base = wanted[order] - steps  # the places are far enough apart when this ascends
    base = (np.maximum.accumulate(base) + np.minimum.accumulate(base[::-1])[::-1]) / 2
    return np.asarray((np.clip(base, 0, 1 - gap / 2 - steps.max(initial=0)) + steps)[np.argsort(order)])


def _draw_counts(axes: Axes, view: PathView, words: Vocabulary) -> None:
    most = max(int(view.counts.max()), 1)
    _title(axes, f"{words.kept.capitalize()}s kept", FixedLocator([0, most]))
    axes.fill_between(view.positions, view.counts, step="mid", color=_FAINT, linewidth=0)
    axes.step(view.positions, view.counts, where="mid", color=_MUTED, linewidth=1.3)
    axes.set_ylim(0, 1.05 * most)


def _draw_errors(axes: Axes, view: PathView, words: Vocabulary, curve: Floats, errors: Floats) -> None:
    x, known = view.positions, curve[np.isfinite(curve)]
    logarithmic = len(known) > 0 and 1e-200 < _LOG_RANGE * known.min() < known.max() < 1e200
    if logarithmic:
        axes.set_yscale("log")
        axes.minorticks_off()
    _title(axes, f"Cross-validated {words.error}", None if logarithmic else MaxNLocator(4, steps=[1, 2, 5]))
    axes.fill_between(x, np.maximum(curve - errors, curve / _LOG_RANGE), curve + errors, color="#d5e3f7", linewidth=0)
    axes.plot(x, curve, color=COLOURS[0], linewidth=1.7)
    for rule, point in view.marks.items():
        axes.axvline(x[point], color=_MUTED, linewidth=0.8, linestyle=(0, (1, 2)))
        axes.plot(x[point], curve[point], "o", color=COLOURS[0], markeredgecolor="white", markersize=7, clip_on=False)
        side, offset = ("left", 4) if rule == "min" else ("right", -4)  # 1se is never to the right of min
        _write(axes, rule, (view.shares[point], 1), (offset, 6), horizontalalignment=side, color=_INK, size=10.5)


def _draw_lambda_axis(panels: list[Axes], view: PathView, size: Size) -> None:
    ticks = _ticks(view, max(3, int(size.axis_width(view) // _TICK_ROOM)))
    for axes in panels:
        axes.set_xlim(view.positions[0], view.positions[-1] + 1e-12)
        axes.set_xticks([])
        axes.axvline(view.positions[view.own], color=_INK, linewidth=1, linestyle=(0, (4, 3)), clip_on=False)
        axes.axvline(view.positions[0], color=COLOURS[0], linewidth=7, alpha=0.16, clip_on=False, gid="cursor")
    panels[-1].set_xticks(list(ticks), list(ticks.values()))
    _write(panels[-1], "λ, on a log scale", (0.5, 0), (0, -38), horizontalalignment="center", color=_MUTED)
    share = view.shares[view.own]
    _write(panels[0], "this model", (share, 1), (0, 4), horizontalalignment="center", color=_INK, size=10.5)


def _ticks(view: PathView, most: int) -> dict[float, str]:
    """Labels by position: round values of λ, or the ends of a path too short to hold two."""
    positive = view.lambdas[view.lambdas > 0]
    high, low = positive[0], positive[-1]
    decades = range(int(np.floor(np.log10(low))), int(np.log10(high)) + 1)
    for multiples in ((1, 2, 5), (1, 3), (1,)):
        candidates = (float(f"{multiple}e{decade}") for decade in decades for multiple in multiples)
        values = [value for value in candidates if low <= value <= high]
        if len(values) <= most:
            break
    values = values[:: -(-len(values) // most)] if len(values) > 1 else [low, high]
    ticks = {float(-np.log10(value)): number(value) for value in values}
    if view.lambdas[-1] > 0:
        return ticks
    room = np.ptp(view.positions) / (most + 2)
    return {at: label for at, label in ticks.items() if at < view.positions[-1] - room} | {view.positions[-1]: "0"}
