"""Sparse data stays sparse, and means what the same data means when dense."""

import io

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from service.data.encoding.encoder import Encoder
from service.data.formats.json_rows import Matrix
from service.data.formats.sparse import CsrMatrix
from service.errors import Invalid, TableError, TooLarge
from service.limits import Allowance
from service.options import ReadOptions
from service.validation import validate


def csr(dense):
    matrix = sparse.csr_array(dense)
    return CsrMatrix(shape=matrix.shape, indptr=matrix.indptr, indices=matrix.indices, data=matrix.data)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"exclude": ["x1"], "weight_column": "x2", "offset_column": "x3"},
        {"categorical": ["x4"], "group_column": "x1"},
        {"na_values": [3]},
        {"na_values": [3], "missing": "drop"},
    ],
)
def test_csr_takes_the_options_that_dense_rows_do(train, options):
    dense = np.random.default_rng(0).choice([0, 0, 0, 0, 1, 2, 3.0], (40, 6))
    ours, expected = (train(source, target="x0", **options) for source in (csr(dense), Matrix(dense)))
    assert sparse.issparse(ours.X)
    assert ours.inputs.feature_names == expected.inputs.feature_names
    np.testing.assert_allclose(ours.X.toarray(), expected.X)
    np.testing.assert_equal((ours.y, ours.per_row), (expected.y, expected.per_row))


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"indices": [0, 2, 1]}, r"indices\[1\] is 2"),
        ({"indices": np.array([0, -1, 1])}, r"indices\[1\] is -1"),
        ({"indices": [0, 0.5, 1]}, "valid integer"),
        ({"indices": [0, 2**70, 1]}, "less than"),
        ({"indices": [1, 1, 1]}, "column 1 twice in row 1"),
        ({"indices": [0, 1]}, "2 entries"),
        ({"indptr": [0, 4, 3]}, "never fall"),
        ({"indptr": [1, 2, 3]}, "from 0"),
        ({"indptr": [0, 3]}, "need 3"),
        ({"shape": [2]}, "shape"),
        ({"shape": [2, 10**12]}, "limit"),
        ({"data": np.array([1, 2, np.inf])}, "row 2, column 'x1'.*infinite"),
    ],
)
def test_csr_is_checked(train, change, says):
    good = {"shape": [2, 2], "indptr": [0, 2, 3], "indices": [1, 0, 1], "data": [1, 2, 3]}
    assert train(CsrMatrix(**good), y=[1, 2]).X.toarray().tolist() == [[2, 1], [0, 3]]
    with pytest.raises((Invalid, TooLarge), match=says):
        train(validate(CsrMatrix, good | change, strict=True), y=[1, 2])


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_agrees_with_scikit_learn(train, zero_based):
    random = np.random.default_rng(1)
    file = io.BytesIO()
    dense = random.normal(size=(60, 8)) * (random.random((60, 8)) < 0.2)
    dump_svmlight_file(dense, random.normal(size=60), file, zero_based=zero_based, comment="a: 1")
    X, y = load_svmlight_file(io.BytesIO(file.getvalue()))
    trained = train(file.getvalue().replace(b"\n", b" \r\n"), target=None)
    np.testing.assert_array_equal(trained.X.toarray(), X.toarray())
    np.testing.assert_array_equal(trained.y, y)


def test_a_libsvm_file_to_predict_keeps_the_training_indices_and_may_be_narrower(train, encode):
    trained = train("1 0:1 2:5\n2 1:3\n", target=None)
    assert encode(trained, "0 1:7\n")[0].tolist() == [[0, 7, 0]]
    with pytest.raises(TableError, match="trained on 3"):
        encode(trained, "0 3:7\n")


@pytest.mark.parametrize(
    "line", ["2 3", "2 1:", "2 :1", "1:2 3:4", "2 1:2:3", "2 -1:2", "2 1.5:2", "2 qid:1 1:2", "2 1: 2"]
)
def test_a_bad_libsvm_line_is_named(train, line):
    with pytest.raises(TableError, match="line 2"):
        train(f"1 1:1\n{line}\n", target=None)


def test_thousands_of_levels_give_a_sparse_design(train):
    rows = [{"a": at % 7, "shop": f"s{at % 2000:04}", "b": -at, "y": at} for at in range(4000)]
    trained = train(rows)
    assert trained.X.shape == (4000, 2002)
    assert trained.X.nnz <= 3 * 4000
    row = trained.X.tocsr()[[2005]]
    assert dict(zip(row.indices, row.data, strict=True)) == {0: 3, 6: 1, 2001: -2005}
    design = Encoder(trained.inputs, range(2002)).encode([rows[0] | {"shop": "new"}] * 4000, ReadOptions(), Allowance())
    assert design.matrix.nnz == 0
    np.testing.assert_allclose(design.linear(np.arange(2002.0)[:, None]), 1000.5)
