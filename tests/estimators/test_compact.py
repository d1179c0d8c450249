"""A compact copy predicts as its model does, and cannot train on."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from tests.learners import every_learner, snapshot, stream, task

FORMS = {
    "dense": np.asarray,
    "far from the origin": lambda X: X + 1e7,
    "wide and sparse": lambda X: sp.hstack(
        [sp.csr_array(X), sp.csr_array((len(X), 1200))], format="csr"
    ),
}


@every_learner
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.filterwarnings("ignore:.*standardize")
def test_it_predicts_the_same_from_a_smaller_file(make, form, n_classes, is_stream):
    (X, y), (unseen, _) = task(make, 60, n_classes), task(make, 60, n_classes, seed=1)
    X, unseen = FORMS[form](X), FORMS[form](unseen)
    model = stream(make(), X, y) if is_stream else make().fit(X, y)
    expected, before = model.predict_proba(unseen), snapshot(model)
    compact = model.compact()
    assert snapshot(model) == before
    assert len(snapshot(compact)) < len(before)
    for copy in compact, compact.compact(), pickle.loads(snapshot(compact)):
        assert type(copy) is type(model)
        assert copy.get_params() == model.get_params()
        assert_allclose(copy.predict_proba(unseen), expected, atol=1e-4)


@every_learner
def test_it_keeps_names_and_does_not_follow_its_model(make):
    X, y = task(make)
    X = pd.DataFrame(X, columns=list("abcd"))
    y = pd.Series(y).map({0: "cat", 1: "dog", 2: "eel"})
    model = make().fit(X, y)
    compact = model.compact()
    before = compact.decision_function(X)
    model.partial_fit(X, y.replace({"cat": "dog", "dog": "cat"}))
    assert_array_equal(compact.decision_function(X), before)
    assert compact.score(X, y) == 1
    with pytest.raises(ValueError, match="feature names"):
        compact.predict(X[list("dcba")])


@every_learner
def test_it_refuses_partial_fit_and_fits_afresh(make):
    X, y = task(make)
    compact = pickle.loads(snapshot(make().fit(X[::-1] * 2, y).compact()))
    before = snapshot(compact)
    with pytest.raises(ValueError, match="compact"):
        compact.partial_fit(X, y)
    assert snapshot(compact) == before
    fresh = clone(compact).fit(X, y).partial_fit(X, y)
    refitted = compact.fit(X, y).partial_fit(X, y)
    assert_array_equal(refitted.decision_function(X), fresh.decision_function(X))


@every_learner
def test_it_needs_a_fitted_model(make):
    with pytest.raises(NotFittedError):
        make().compact()
