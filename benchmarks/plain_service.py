"""The service that one would write in an afternoon: FastAPI around scikit-learn. `serving.py` compares with it."""

import io
import json
import os
import sqlite3
import uuid
from contextlib import closing
from functools import cache
from typing import Annotated, Any

import numpy as np
import polars as pl
from fastapi import FastAPI, Form, UploadFile
from pydantic import BaseModel
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

app = FastAPI()


class FitRequest(BaseModel):
    X: list[list[float]]
    y: list[float]


class PredictRequest(BaseModel):
    model_id: str
    X: list[list[float]]


@app.get("/healthz")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@app.post("/fit")
def fit(request: FitRequest) -> dict[str, Any]:
    return _fit(np.array(request.X), np.array(request.y))


@app.post("/fit-file")
def fit_file(file: UploadFile, target: Annotated[str, Form()]) -> dict[str, Any]:
    table = pl.read_csv(io.BytesIO(file.file.read()))
    return _fit(table.drop(target).select(pl.selectors.numeric()).to_numpy(), table[target].to_numpy())


@app.post("/predict")
def predict(request: PredictRequest) -> dict[str, list[float]]:
    coefficients, intercept = _load(request.model_id)
    return {"predictions": (np.array(request.X) @ coefficients + intercept).tolist()}


def _fit(X: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """Ten folds, on the grid that lasso-service uses by default."""
    scaler = StandardScaler().fit(X)
    folds = KFold(10, shuffle=True, random_state=0)
    lasso = LassoCV(alphas=100, eps=1e-4 if X.shape[0] > X.shape[1] else 1e-2, cv=folds).fit(scaler.transform(X), y)
    coefficients = lasso.coef_ / scaler.scale_
    model = {
        "model_id": uuid.uuid4().hex,
        "lambda": lasso.alpha_,
        "coefficients": coefficients.tolist(),
        "intercept": lasso.intercept_ - scaler.mean_ @ coefficients,
    }
    with closing(_connect()) as store, store:
        store.execute("INSERT INTO models VALUES (?, ?)", (model["model_id"], json.dumps(model)))
    return model


@cache
def _load(model_id: str) -> tuple[np.ndarray, float]:
    with closing(_connect()) as store:
        model = json.loads(store.execute("SELECT document FROM models WHERE id = ?", (model_id,)).fetchone()[0])
    return np.array(model["coefficients"]), model["intercept"]


def _connect() -> sqlite3.Connection:
    store = sqlite3.connect(os.environ["PLAIN_STORE"])
    store.execute("CREATE TABLE IF NOT EXISTS models (id TEXT PRIMARY KEY, document TEXT)")
    return store
