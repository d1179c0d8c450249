from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal, assert_equal

from skadanorm._s3vm import spectral
from skadanorm._s3vm.sketch.prototypes import Rows
from skadanorm._s3vm.sketch.summary import (
    Sketch,
    merge_sketches,
    sketch_rows,
)
from tests.s3vm.data import blobs, documents


def half_labeled(X, y):
    codes = np.where(np.arange(len(y)) % 2, y, -1).astype(np.int32)
    return Rows(X, np.arange(len(y)), codes, np.ones(len(y)))


def sketch_of(rows, capacity=20):
    return sketch_rows(rows, (capacity, capacity), [0], None)


def leaves(record):
    for value in record.values():
        yield from leaves(value) if isinstance(value, dict) else [value]


@pytest.mark.parametrize("data", [blobs, documents])
def test_a_record_is_plain_and_gives_the_sketch_back(data):
    sketch = sketch_of(half_labeled(*data(200)))
    record = sketch.to_record()
    assert all(isinstance(leaf, np.ndarray | list | None) for leaf in leaves(record))
    restored = Sketch.from_record(record)
    assert_equal(restored.to_record(), record)
    assert (restored.labeled.centers != sketch.labeled.centers).sum() == 0
    if not sp.issparse(sketch.labeled.centers):
        assert record["labeled"]["centers"] is sketch.labeled.centers


def test_recoding_moves_the_classes_and_nothing_else():
    sketch = sketch_of(half_labeled(*blobs()))
    positions = np.array([0, 2, 5])
    recoded = spectral.add_classes(sketch, positions, 6)
    assert_array_equal(recoded.labeled.codes, positions[sketch.labeled.codes])
    assert_array_equal(recoded.unlabeled.codes, -1)
    before, after = sketch.labeled.as_rows(), recoded.labeled.as_rows()
    assert_array_equal(after.codes, positions[before.codes])
    assert_array_equal(after.features(), before.features())


def test_mapping_a_sketch_is_sketching_the_mapped_rows():
    X, y = blobs()
    mapped = sketch_of(half_labeled(X, y)).mapped(lambda block: 4 * block + 1)
    expected = sketch_of(half_labeled(4 * X + 1, y))
    pairs = (leaves(sketch.to_record()) for sketch in (mapped, expected))
    for found, wanted in zip(*pairs, strict=True):
        assert found is wanted is None or np.allclose(found, wanted)


@pytest.mark.parametrize("capacity", [20, 1000])
def test_rows_are_read_through_their_transform(capacity):
    X, y = blobs()
    X[::7, 1] = np.nan
    rows = replace(half_labeled(X, y), transform=np.nan_to_num)
    filled = replace(rows, X=np.nan_to_num(X), transform=None)
    assert_equal(
        sketch_of(rows, capacity).to_record(), sketch_of(filled, capacity).to_record()
    )


def test_distinct_merges_rows_that_were_sent_twice():
    once = sketch_of(half_labeled(*blobs(60)), 100)
    twice = merge_sketches(once, once, (100, 100)).distinct()
    assert_array_equal(twice.labeled.centers, once.distinct().labeled.centers)
    assert_array_equal(twice.unlabeled.weights, np.full(30, 2))
