"""Record what a released version stores and answers, as fixtures that every later version is tested against.

    python -m tests.released.record CHECKOUT DIRECTORY

CHECKOUT holds the release's code. A release's fixtures are recorded once, and never again.
"""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.service import harness

KEYS = "ann:key-of-ann"
FITS = {
    "plain": {},
    "roles": {"weight_column": "w", "offset_column": "base", "na_values": [-99], "categorical": ["code"]},
    "exact": {"exact_path": True, "exclude": ["town", "code"]},
    "relaxed": {"relax": True, "l1_ratio": 0.5, "select": "1se"},
    "fixed": {"lambda": 0.01},
    "constant": {"target": "same"},
}


def table(rows, seed):
    """Numbers with gaps, text, flags, codes and dates."""
    random = np.random.default_rng(seed)
    return [
        {
            "dose": None if at % 7 == 3 else round(dose, 3),
            "town": [None, "Ayr", "Bath", "Cork"][town := int(random.integers(4))],
            "member": bool(member := random.integers(2)),
            "code": int(random.choice([7, 20, -99])),
            "day": f"2020-0{random.integers(1, 10)}-15",
            "w": int(random.integers(1, 4)),
            "base": at % 3,
            "same": 1,
            "y": round(3 * dose + 2 * town - member + random.normal(), 3),
        }
        for at, dose in enumerate(random.normal(size=rows).tolist())
    ]


def questions(model):
    """Routes and options: at the model's λ and others, with intervals, and with a level that it never saw."""
    rows = table(5, seed=1)
    rows[0] |= {"town": "Derry", "member": "TRUE", "code": "007"}
    lambdas = model["path"]["lambdas"]
    asked = [("/predict", {"X": rows}), ("/predict", {"X": rows[1:2], "lambda": lambdas[-1]}), ("/score", {"X": rows})]
    if model["cv"]:
        asked += [("/predict", {"X": rows[1:], "interval": 0.8}), ("/predict", {"X": rows, "select": "1se"})]
    if model["path"]["exact"]:
        asked.append(("/predict", {"X": rows, "lambda": (lambdas[1] + lambdas[2]) / 2}))
    return asked


def main(checkout, directory):
    harness.ROOT = checkout
    with tempfile.TemporaryDirectory() as scratch, harness.Server(Path(scratch), api_keys=KEYS) as server:
        answers = []
        for options in FITS.values():
            fields = {"X": table(40, seed=0), "target": "y", "n_lambdas": 5, **options}
            fields["cv_folds"] = None if "lambda" in options else 3
            model = server.client.post("/fit", json=fields).raise_for_status().json()
            for route, asked in questions(model):
                request = {"model_id": model["model_id"], **asked}
                answers.append([route, request, server.client.post(route, json=request).raise_for_status().json()])
        server.stop()
        with closing(sqlite3.connect(server.data_dir / "store.sqlite3")) as store:
            (directory / "store.sql").write_text("\n".join(store.iterdump()) + "\n")
    (directory / "answers.jsonl").write_text("".join(json.dumps(answer) + "\n" for answer in answers))
    spec = json.loads((checkout / "openapi" / "openapi.json").read_text())
    (directory / "openapi.json").write_text(json.dumps(spec, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
