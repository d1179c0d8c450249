"""Batches without rows, and batches that bring a new class."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

from skadanorm.model_selection import LabeledOnlyClassifier
from tests.learners import adanorm, blobs, every_learner, snapshot, stream, task


def wrapped():
    return LabeledOnlyClassifier(adanorm())


with_the_wrapper = pytest.mark.parametrize("make", [*every_learner.args[1], wrapped])


@with_the_wrapper
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array, pd.DataFrame])
def test_a_batch_of_no_rows_changes_nothing(make, container):
    X, y = task(make)
    model, plain = (stream(make(), container(X), y) for _ in range(2))
    model.partial_fit(container(X[:0]), y[:0])
    model.partial_fit(container(X[:0]), [], sample_weight=[])
    for _ in range(2):
        assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
        model.partial_fit(container(X), y), plain.partial_fit(container(X), y)


@with_the_wrapper
def test_a_stream_may_open_with_no_rows(make):
    X, y = task(make)
    model = make().partial_fit(X[:0], y[:0], [0, 1, 2])
    assert_array_equal(
        stream(model, X, y).predict_proba(X), stream(make(), X, y).predict_proba(X)
    )


@every_learner
def test_no_rows_are_still_checked_and_are_no_data_to_fit(make):
    X, y = task(make)
    with pytest.raises(ValueError, match="features"):
        make().fit(X, y).partial_fit(X[:0, :2], y[:0])
    model = make()
    with pytest.raises(ValueError, match="0 sample"):
        model.fit(X[:0], y[:0])
    with pytest.raises(NotFittedError):
        model.predict(X)


@with_the_wrapper
@pytest.mark.parametrize("first", [[0, 2], [1, 2], [0, 1, 3]])
@pytest.mark.parametrize("names", [np.arange(4), np.array(["a", "bee", "c", "dodo"])])
def test_a_class_declared_in_mid_stream_is_learned(make, first, names):
    X, codes = blobs(240, len(first) + 1)
    y, early = names[codes], np.isin(codes, first)
    model = stream(make(), X[early], y[early])
    model.partial_fit(X[early][:1], y[early][:1], classes=np.unique(y))
    assert_array_equal(model.classes_, np.unique(y))
    assert model.predict_proba(X).shape == (240, len(first) + 1)
    assert model.score(X[early], y[early]) > 0.97
    model = pickle.loads(snapshot(model))
    assert stream(model, X, y).score(X, y) > 0.97


@with_the_wrapper
def test_a_refused_batch_adds_no_class(make):
    X, y = blobs()
    model = make().fit(X[y < 2], y[y < 2])
    before = snapshot(model)
    for cause, batch in [
        ("not among the classes", (X, y)),
        ("not among the classes", (X, y, [0, 1, 3])),
        ("not lose", (X[y > 0], y[y > 0], [1, 2])),
        ("infinity", (X + np.inf, y, [0, 1, 2])),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(*batch)
        assert snapshot(model) == before
