"""Tables for the pages' tests."""

import csv
import io

import numpy as np

# Names that mean something to HTML, JSON, a template, Matplotlib, a shell, curl, a form or a spreadsheet.
HOSTILE = [
    "</script><img src=x onerror=alert(1)>",
    "<!--<script>",
    r"$\frac{a}{$ and $x^2$",
    "{{ 7 * 7 }} &amp;",
    "=1+1",
    "@secret.txt",
    "<secret.txt;type=a/b",
    'it\'s "$(touch made)" `id`',
    "two\nlines\x1b[0m",
    "_価格 🙂",
]


def table(names, target="y", rows=60):
    """A CSV file in which every column counts, the earlier the more."""
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, len(names)))
    y = X @ np.linspace(5, 2, len(names)) + 0.3 * random.standard_normal(rows)
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([[*names, target], *np.column_stack([X, y]).tolist()])
    return text.getvalue().encode()


def hostile_model(client):
    return client.post("/fit", files={"file": table(HOSTILE, "<b>y</b>")}, data={"target": "<b>y</b>"}).json()


def downloaded(page, control):
    """The file that pressing `control` saves."""
    with page.expect_download() as download:
        control.press("Enter")
    return download.value.path()


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))
