"""The report's HTML, CSS and JavaScript, and the policy that lets nothing else run or load."""

import hashlib
from base64 import b64encode
from functools import cache
from importlib.resources import files

CLOSED_POLICY = "default-src 'none'; base-uri 'none'; form-action 'none'"


@cache
def text(*names: str) -> str:
    """The named files, one after another."""
    return "\n".join((files("service.model.report") / "static" / name).read_text(encoding="utf-8") for name in names)


def script() -> str:
    """The report's one script."""
    return text("page.js", "slider.js", "lines.js", "table.js", "csv.js")


def script_hash() -> str:
    """How a policy names that script."""
    return f"'sha256-{b64encode(hashlib.sha256(script().encode()).digest()).decode()}'"


def policy() -> str:
    """A report runs its own script and loads nothing. Its charts carry their styles inline."""
    return f"{CLOSED_POLICY}; script-src {script_hash()}; style-src 'unsafe-inline'; img-src data:"
