"""A source of rows gives what indexing its matrix does, wherever that lies."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxbv.data import source
from jaxbv.data.source import DenseRows


@pytest.mark.parametrize("as_array", [np.asarray, pytest.param(jnp.asarray, marks=pytest.mark.slow)])
def test_dense_rows(as_array, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_VALUES", 6)
    X, rows, columns = np.arange(15.0).reshape(5, 3), np.array([4, 0, 4]), np.array([2, 0])
    dense = DenseRows(as_array(X))
    assert (len(dense), dense.inputs) == X.shape and dense.take().dtype == np.float64
    assert_array_equal(dense.take(rows, columns), X[rows][:, columns])
    assert_array_equal(dense.gather(rows[None]), X[None, rows])
    assert [block.tolist() for block in dense.blocks()] == [X[:2].tolist(), X[2:4].tolist(), X[4:].tolist()]
    assert_array_equal(dense.column_range(), X[[0, 4]])
    assert_array_equal(dense.subset(rows).followed_by(dense).take(), np.concatenate([X[rows], X]))
