"""Shorthand for reading a table as a fit and a prediction would."""

import numpy as np
import pytest

from service.data.encoding.encoder import Encoder
from service.data.encoding.inputs import Inputs
from service.limits import Allowance, Limits
from service.options import ColumnOptions, ReadOptions
from service.training import training_set
from service.validation import validate_arguments


def as_data(data):
    return data.encode() if isinstance(data, str) else data


@pytest.fixture(scope="session")
def train():
    def train(data, *, limits=None, **options):
        options.setdefault("target", None if "y" in options else "y")
        return training_set(as_data(data), validate_arguments(ColumnOptions, options), Allowance(limits or Limits()))

    return train


@pytest.fixture(scope="session")
def encode():
    def encode(trained, data, *, features=None, **options):
        """The features of new rows, through inputs that were stored as JSON, and the warnings by code."""
        inputs = Inputs.model_validate_json(trained.inputs.model_dump_json())
        features = range(len(inputs.feature_names)) if features is None else features
        design = Encoder(inputs, features).encode(as_data(data), ReadOptions(**options), Allowance())
        return design.linear(np.eye(len(features))), {notice.code: notice.message for notice in design.warnings}

    return encode
