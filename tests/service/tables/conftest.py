"""Shorthand for reading a table as a fit and a prediction would."""

import numpy as np
import pytest

from service.tables import ColumnOptions, Encoder, Inputs, Limits, ReadOptions, Rows, Upload, training_set


def as_source(data, columns=None):
    if isinstance(data, str | bytes):
        return Upload(data.encode() if isinstance(data, str) else data)
    return Rows(data, columns) if isinstance(data, list) else data


@pytest.fixture(scope="session")
def train():
    def train(data, *, columns=None, y=None, weights=None, fold_ids=None, limits=None, **options):
        options.setdefault("target", "y" if y is None else None)
        source = as_source(data, columns)
        return training_set(source, ReadOptions(**options), ColumnOptions(**options), y, weights, fold_ids, limits)

    return train


@pytest.fixture(scope="session")
def encode():
    def encode(trained, data, *, columns=None, features=None, **options):
        """The features of new rows, through inputs that were stored as JSON, and the warnings by code."""
        inputs = Inputs.model_validate_json(trained.inputs.model_dump_json())
        features = range(len(inputs.feature_names)) if features is None else features
        design = Encoder(inputs, features).encode(as_source(data, columns), ReadOptions(**options), Limits())
        return design.dot(np.eye(len(features))), {notice.code: notice.message for notice in design.warnings}

    return encode
