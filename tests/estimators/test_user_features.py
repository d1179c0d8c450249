"""Features in every container give the model that a clean array gives."""

from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from tests.learners import adanorm, every_learner, snapshot, spectral, stream, task

NAMES = ["a", "b", "c", "flag"]


def whole_task(make):
    """Return small counts and a 0/1 column, which every dtype holds exactly."""
    X, y = task(make)
    X = np.round(np.abs(3 * X))
    X[:, 3] = X[:, 3] > 1
    return X, y


def read_only(X):
    X = X.copy()
    for array in (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,):
        array.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


def with_parts(X, **parts):
    """Return CSR with some arrays replaced, behind the constructor's back."""
    X = sp.csr_array(X)
    for name, change in parts.items():
        setattr(X, name, change(getattr(X, name)))
    return X


def int64(array):
    return array.astype(np.int64)


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def unsorted(X):
    flipped = sp.csr_array(X[:, ::-1])
    parts = flipped.data, X.shape[1] - 1 - flipped.indices, flipped.indptr
    return sp.csr_array(parts, shape=X.shape)


def duplicated(X):
    X = sp.csr_array(X)
    parts = np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr
    return sp.csr_array(parts, shape=X.shape)


def explicit_zeros(X):
    full = sp.csr_array(np.ones(X.shape))
    full.data[:] = X.ravel()
    return full


def pandas_of(*dtypes):
    def convert(X):
        frame = pd.DataFrame(X.astype(int), columns=NAMES)
        return frame.astype(dict(zip(NAMES, dtypes, strict=True)))

    return convert


def polars_of(*dtypes):
    def convert(X):
        frame = pl.DataFrame(X.astype(int), schema=NAMES, orient="row")
        return frame.cast(dict(zip(NAMES, dtypes, strict=True)))

    return convert


CONTAINERS = {
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": strided,
    "reversed": lambda X: X[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "uint8": lambda X: X.astype(np.uint8),
    "float16": lambda X: X.astype(np.float16),
    "longdouble": lambda X: X.astype(np.longdouble),
    "objects": lambda X: np.vectorize(Decimal)(X),
    "masked": np.ma.masked_invalid,
    "pandas-mixed": pandas_of("int8", "float32", "float64", "bool"),
    "pandas-nullable": pandas_of("Int64", "Float64", "UInt8", "boolean"),
    "pandas-categorical": pandas_of("category", "object", "int64", "bool"),
    "pandas-sparse": pandas_of(*["Sparse[int]"] * 4),
    "polars-mixed": polars_of(pl.UInt8, pl.Float32, pl.Int64, pl.Boolean),
    "polars-decimal": polars_of(pl.Decimal(9, 2), pl.Float64, pl.Int8, pl.Boolean),
    **{
        name: getattr(sp, name)
        for layout in ("csr", "csc", "coo", "bsr", "lil", "dok", "dia")
        for name in (f"{layout}_array", f"{layout}_matrix")
    },
    "csr-integers": lambda X: sp.csr_array(X.astype(np.int16)),
    "csr-int64": lambda X: with_parts(X, indices=int64, indptr=int64),
    "csr-mixed-indices": lambda X: with_parts(X, indptr=int64),
    "csr-strided": lambda X: with_parts(X, data=strided, indices=strided),
    "csr-unaligned": lambda X: with_parts(X, data=unaligned),
    "csr-read-only": lambda X: read_only(unsorted(X)),
    "csr-duplicates": duplicated,
    "coo-duplicates": lambda X: duplicated(X).tocoo(),
    "csr-explicit-zeros": explicit_zeros,
}


def trained(make, X, y):
    """Return the scores after `fit`, and after a stream of two batches."""
    streamed = make().partial_fit(X, y, np.unique(y)).partial_fit(X, y)
    return [model.decision_function(X) for model in (make().fit(X, y), streamed)]


@cache
def reference(make):
    return trained(make, *whole_task(make))


@every_learner
@pytest.mark.parametrize("name", CONTAINERS)
def test_the_container_does_not_matter(make, name):
    X, y = whole_task(make)
    held = CONTAINERS[name](X)
    before = held.copy() if sp.issparse(held) else None
    assert_allclose(trained(make, held, y), reference(make), atol=1e-7)
    for part in ("data", "indices") if name.startswith("csr") else ():
        assert_array_equal(getattr(held, part), getattr(before, part))


@every_learner
@pytest.mark.parametrize("first", [np.float64, np.float32])
def test_a_stream_may_change_dtype_and_container(make, first):
    X, y = whole_task(make)
    model = make().partial_fit(X[:20].astype(first), y[:20], np.unique(y))
    model.partial_fit(sp.csr_array(X[20:40].astype(np.float32)), y[20:40])
    model.partial_fit(X[40:].astype(int), y[40:])
    expected = stream(make(), X, y).decision_function(X)
    assert_allclose(model.decision_function(X), expected, atol=1e-3)


def spoiled(value):
    def spoil(X):
        X = X.copy()
        X[7, 1] = value
        return X

    return spoil


def out_of_range(layout, index):
    def spoil(X):
        X = sp.coo_array(X).asformat(layout)
        if layout == "lil":
            X.rows[7][-1] = index
        else:
            (X.col if layout == "coo" else X.indices)[7] = index
        return X

    return spoil


FAULTS = {
    "nan": (spoiled(np.nan), "NaN"),
    "infinity": (spoiled(np.inf), "infinity"),
    "sparse-nan": (lambda X: sp.csc_array(spoiled(np.nan)(X)), "NaN"),
    "none": (lambda X: spoiled(None)(X.astype(object)), "NaN"),
    "masked": (lambda X: np.ma.masked_equal(spoiled(-999)(X), -999), "masked"),
    "pandas-na": (lambda X: pd.DataFrame(spoiled(np.nan)(X), dtype="Float64"), "NaN"),
    "object-na": (lambda X: pd.DataFrame(spoiled(pd.NA)(X.astype(object))), "NaN|NA"),
    "text": (lambda X: spoiled("red")(X.astype(object)), "red"),
    "complex": (lambda X: X + 1j, "Complex"),
    "huge": (spoiled(1e160), "scale"),
    "huge-float32": (lambda X: spoiled(1e20)(X).astype(np.float32), "scale"),
    "huge-sparse": (lambda X: sp.csr_array(spoiled(-1e160)(X)), "scale"),
    "one-dimension": (lambda X: X[:, 0], "2D"),
    "sparse-one-dimension": (lambda X: sp.coo_array(X[:, 0]), "2D"),
    "fewer-rows": (lambda X: X[1:], "inconsistent numbers of samples"),
    "indptr": (lambda X: with_parts(X, indptr=lambda p: p[::-1]), "indptr"),
    **{
        f"{layout}-index-{index}": (out_of_range(layout, index), "out of range")
        for layout in ("csr", "csc", "coo", "bsr", "lil")
        for index in (-1, 10**6)
    },
}


def without_missing_cells(make):
    params = {adanorm: {"standardize": False}, spectral: {"metric": "euclidean"}}
    return make(**params.get(make, {}))


@every_learner
@pytest.mark.parametrize("name", FAULTS)
def test_faulty_features_are_refused_and_change_nothing(make, name):
    spoil, cause = FAULTS[name]
    X, y = task(make)
    model = without_missing_cells(make).fit(X, y)
    before = snapshot(model)
    for method in (model.partial_fit, model.fit, model.score):
        with pytest.raises((ValueError, TypeError), match=cause):
            method(spoil(X), y)
        assert snapshot(model) == before


@every_learner
def test_a_polars_null_is_refused(make):
    X, y = task(make)
    frame = pl.DataFrame(spoiled(np.nan)(X), orient="row").fill_nan(None)
    with pytest.raises(ValueError, match="NaN"):
        without_missing_cells(make).fit(frame, y)


@every_learner
def test_the_model_keeps_no_view_of_the_callers_arrays(make):
    for train in (make().fit, lambda X, y, w: stream(make(), X, y, 60, w)):
        X, y = task(make)
        weights = np.ones(len(y))
        model = train(X, y, weights)
        before = snapshot(model)
        X[:], y[:], weights[:] = 0, 0, 0
        assert snapshot(model) == before
