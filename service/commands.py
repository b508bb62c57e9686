"""The subcommands that need no server: `fit`, `predict`, `score`, `report` and `sql`."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import solver
from service.data.formats.reading import as_data
from service.errors import Invalid, counted
from service.limits import Allowance
from service.model import Model
from service.model.report import wording
from service.model.report.account import certificate
from service.model.report.headline import headline
from service.model.tabular import as_csv, as_json
from service.options import FitAndWriteOptions, PredictOptions, ScoreOptions, SqlOptions

_LEADING = 10  # coefficients in a summary
_TICK_SECONDS = 0.1


def fit(arguments: Namespace, options: FitAndWriteOptions) -> None:
    """Fit a file, save what was asked for, and print a summary."""
    from service.training import fit_given

    _check_outputs([arguments.output, arguments.report], [arguments.file])
    control = solver.Control()
    with ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(fit_given, arguments.file, options, control)
        try:
            while not wait([fitting], _TICK_SECONDS).done:
                _show_progress(f"Fitting… {control.progress:.0%}")
        finally:
            control.cancel()
            _show_progress("")
    model = fitting.result()
    if arguments.output:
        _write(arguments.output, model.to_json(path=options.path is not False))
    if arguments.report:
        _write(arguments.report, _report(model))
    print(_summary(model))


def predict(arguments: Namespace, options: PredictOptions) -> None:
    """Write predictions as CSV; or as JSON, to a file that is named so."""
    _check_outputs([arguments.output], [arguments.model, arguments.file])
    model = _load(arguments.model)
    answer = model.predictions(as_data(arguments.file), options, Allowance())
    in_json = arguments.output is not None and arguments.output.suffix.lower() == ".json"
    _write(arguments.output, as_json(answer) if in_json else as_csv(model, options, answer))
    _warn(answer["warnings"])


def score(arguments: Namespace, options: ScoreOptions) -> None:
    """Print a model's figures on a file, and save the whole answer if asked."""
    _check_outputs([arguments.output], [arguments.model, arguments.file])
    answer = _load(arguments.model).scores(as_data(arguments.file), options, Allowance())
    if arguments.output:
        _write(arguments.output, as_json(answer))
    print(
        _aligned(
            (name, f"{value:.6g}" if isinstance(value, float) else str(value))
            for name, value in answer.items()
            if isinstance(value, int | float)
        )
    )
    _warn(answer["warnings"])


def report(arguments: Namespace, _: None) -> None:
    """Write a model's report."""
    _check_outputs([arguments.output], [arguments.model])
    _write(arguments.output, _report(_load(arguments.model)))


def sql(arguments: Namespace, options: SqlOptions) -> None:
    """Write a model as SQL."""
    _check_outputs([arguments.output], [arguments.model])
    _write(arguments.output, f"{_load(arguments.model).sql(options)}\n".encode())


def _load(path: Path) -> Model:
    return Model.from_json(path.read_bytes())


def _report(model: Model) -> bytes:
    from service.model.report.render import render  # only now, as Matplotlib is slow to import

    model.require_path("the report")
    return render(model).encode()


def _summary(model: Model) -> str:
    facts = [(fact.label, f"{fact.value}  ({fact.note})") for fact in headline(model)]
    facts.append(("Solver", certificate(model)))
    sizes = model.standardized_coefficients
    leading = sorted(sizes, key=lambda name: -abs(sizes[name]))[:_LEADING]
    parts = [f"{wording.method(model)} on {counted(model.n_samples, 'row')}", _aligned(facts)]
    if leading:
        rows = ((wording.shortened(name, 60), wording.number(model.coefficients[name], 4)) for name in leading)
        parts += ["\nLeading coefficients", _aligned(rows)]
    if model.stable_features is not None:
        parts.append(f"\nStable features: {wording.shortened(', '.join(model.stable_features), 1000) or 'none'}")
    return "\n".join([*parts, *([""] if model.warnings else []), *map(_line, model.warnings)])


def _aligned(rows: Iterable[tuple[str, str]]) -> str:
    rows = list(rows)
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"  {label:{width}}  {value}" for label, value in rows)


def _line(notice: Any) -> str:
    return f"{notice.level.capitalize()} ({notice.code}): {wording.shortened(notice.message, 2000)}"


def _warn(notices: Iterable[solver.Notice]) -> None:
    sys.stderr.writelines(f"{_line(notice)}\n" for notice in notices)


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Before any work, refuse a file that could not be written, or that would replace an input."""
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise Invalid(f"{path} is named twice, and would be overwritten")
        if not path.parent.is_dir() or path.is_dir():
            raise Invalid(f"{path} cannot be written: it is a folder, or its folder does not exist")
        taken.append(path.resolve())


def _write(path: Path | None, content: bytes) -> None:
    """To standard output; or to a file, which is replaced only once the whole of it is written."""
    if path is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    elif path.exists() and not path.is_file():
        path.write_bytes(content)
    else:
        partial = path.resolve().with_name(f".{path.name}.{os.getpid()}")
        try:
            partial.touch(path.stat().st_mode & 0o777 | 0o200 if path.exists() else 0o666)  # a private file stays so
            partial.write_bytes(content)
            partial.replace(path.resolve())
        finally:
            partial.unlink(missing_ok=True)
