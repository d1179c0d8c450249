import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from skadanorm._s3vm.sketch.exemplars import N_EXEMPLARS, draw_exemplars
from skadanorm._s3vm.sketch.prototypes import Rows
from skadanorm._s3vm.sketch.summary import merge_sketches, sketch_rows
from tests.s3vm.data import blobs, documents


def streamed(X, y, capacity, batch_size):
    rows = Rows(X, np.arange(len(y)), y.astype(np.int32), np.ones(len(y)))
    capacity = (capacity, 0)
    sketch = sketch_rows(rows.take(slice(0)), capacity, [0], None)
    for start in range(0, len(y), batch_size):
        batch = rows.take(slice(start, start + batch_size))
        sketch = merge_sketches(
            sketch, sketch_rows(batch, capacity, [0], None), capacity
        )
    return sketch


def test_a_row_is_drawn_as_often_as_its_share_says():
    n_groups, shares = 2000, np.array([0.05, 0.55, 0.4])
    groups = np.tile(np.arange(n_groups), 3)
    drawn = draw_exemplars(groups, shares.repeat(n_groups) * (1 + groups))
    assert_array_equal(groups[drawn], np.arange(n_groups).repeat(N_EXEMPLARS))
    counts = np.bincount(drawn, minlength=len(groups)).reshape(3, -1).T
    assert np.abs(counts - N_EXEMPLARS * shares).max() < 1
    assert_allclose(counts.mean(axis=0), N_EXEMPLARS * shares, atol=0.04)


@pytest.mark.parametrize("data", [blobs, documents])
@pytest.mark.parametrize("batch_size", [15, 100, 300])
def test_examples_are_real_rows_with_their_class_s_weight(data, batch_size):
    X, y = data(300)
    examples = streamed(X, y, 20, batch_size).distinct().labeled.as_rows()
    assert 40 < len(examples) <= 20 * N_EXEMPLARS
    assert_allclose(np.bincount(examples.codes, examples.weights), np.bincount(y))

    def keys(matrix, codes):
        rows = matrix.toarray() if sp.issparse(matrix) else matrix
        return {(row.tobytes(), code) for row, code in zip(rows, codes, strict=True)}

    assert keys(examples.features(), examples.codes) <= keys(X, y)


def test_early_and_late_rows_are_kept_alike():
    X = np.random.default_rng(0).normal(size=(4000, 5))
    kept = streamed(X, np.zeros(4000), 100, 40).labeled.as_rows()
    is_late = np.isin(kept.features()[:, 0], X[2000:, 0])
    assert np.average(is_late, weights=kept.weights) == pytest.approx(0.5, abs=0.08)


def test_rows_within_the_capacity_are_held_once():
    sketch = streamed(*blobs(60), 60, 7)
    assert sketch.labeled.exemplars is None
    assert_array_equal(sketch.labeled.as_rows().features(), blobs(60)[0])
