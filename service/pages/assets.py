"""The pages' HTML, CSS and JavaScript, and the policies that let nothing else run or load."""

import hashlib
from base64 import b64encode
from functools import cache
from importlib.resources import files

_STATIC = files("service.pages") / "static"
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_CLOSED = "default-src 'none'; base-uri 'none'; form-action 'none'"


@cache
def text(*names: str) -> str:
    """The named files, one after another."""
    return "\n".join((_STATIC / name).read_text(encoding="utf-8") for name in names)


@cache
def upload_files() -> dict[str, tuple[str, str]]:
    """What the upload page may ask for: each file's text and media type, by name."""
    paths = {file.name: f"upload/{file.name}" for file in (_STATIC / "upload").iterdir()} | {"base.css": "base.css"}
    kinds = {name: _MEDIA_TYPES.get(name.rpartition(".")[2]) for name in paths}
    return {name: (text(paths[name]), kind) for name, kind in kinds.items() if kind}


def report_style() -> str:
    """The report's style sheet."""
    return text("base.css", "report/report.css")


def report_script() -> str:
    """The report's one script."""
    return text("report/page.js", "report/slider.js", "report/table.js")


def report_policy() -> str:
    """A report runs its own script and loads nothing. Its charts carry their styles inline."""
    return f"{_CLOSED}; script-src {_report_script_hash()}; style-src 'unsafe-inline'; img-src data:"


def upload_policy() -> str:
    """The upload page talks only to its own service. The report that it frames inherits this policy."""
    return (
        f"{_CLOSED}; script-src 'self' {_report_script_hash()}; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'"
    )


def _report_script_hash() -> str:
    return f"'sha256-{b64encode(hashlib.sha256(report_script().encode()).digest()).decode()}'"
