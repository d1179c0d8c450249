import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool
from tests.labeling.data import blobs, label_rounds, small_pool


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "learned"])
@pytest.mark.parametrize("form", ["float32", "sparse", "wide", "frame"])
def test_the_whole_job_in_every_form(form, metric):
    X, y = blobs([90, 80, 70])
    if metric == "learned" and form != "wide":
        X[::9, 5] = np.nan
    if form == "frame":
        X = pd.DataFrame(X, index=np.arange(240)[::-1], columns=list("abcdefgh"))
    elif form == "wide":
        X = sp.hstack([sp.csr_matrix(X), sp.csr_matrix((240, 5000))])
    else:
        X = sp.csc_array(X) if form == "sparse" else X.astype(np.float32)
    with warnings.catch_warnings(action="error"):
        pool = small_pool(X, metric=metric)
        pool.skip(pool.suggest(1))
        asked = label_rounds(pool, y, 2, 5)
        assert pool.estimator_.score(X, y) > 0.95
        assert set(pool.suspects()) == set(asked)
        rows = pool.audit(20)
        assert pool.add(rows, y[rows]).accuracy().estimate >= 0.9
    if form == "frame":
        assert pool.estimator_.feature_names_in_.tolist() == list(X)


def test_it_is_an_ordinary_estimator_with_the_users_parameters():
    X, y = blobs([150, 150, 50])
    given = BudgetedS3VMClassifier(
        gamma=0.02, C=3.0, budget_unlabeled=30, budget_labeled=5, random_state=0
    )
    known = np.flatnonzero(y < 2)[:20]
    pool = LabelPool(X, estimator=given).add(known, y[known])
    model = pool.estimator_
    assert model.get_params() == given.get_params() | {"class_prior": "estimate"}
    assert (model.gamma_, model.C_) == (0.02, 3.0)
    assert len(model.support_vectors_) <= 35
    assert not hasattr(given, "n_features_in_")
    assert_array_equal(model.compact().predict(X), model.predict(X))
    assert model.partial_fit(X, y, classes=[0, 1, 2]).score(X, y) > 0.95


@pytest.mark.parametrize("params", [{"C_graph": 0}, {"budget_unlabeled": 0}])
def test_a_model_without_unlabeled_rows_still_gets_suggestions(params):
    X, y = blobs([100, 100, 20])
    pool = small_pool(X, **params)
    assert set(y[label_rounds(pool, y, 1, 4)]) == {0, 1, 2}
    assert len(pool.estimator_.support_vectors_) <= 4


def test_the_labels_are_not_taken_for_a_fair_sample():
    X, y = blobs([900, 100], spread=2.5)
    rows = np.append(np.flatnonzero(y == 0)[:15], np.flatnonzero(y == 1)[:15])
    pool = small_pool(X).add(rows, y[rows])
    as_labeled = small_pool(X, pool.y_, class_prior=[0.5, 0.5]).estimator_
    shares = [m.predict_proba(X)[:, 1].mean() for m in (pool.estimator_, as_labeled)]
    assert abs(shares[0] - 0.1) < 0.75 * abs(shares[1] - 0.1)


def test_given_shares_are_kept_for_the_classes_found_so_far():
    X, y = blobs([30, 20, 50])
    shares, firsts = {0: 0.3, 1: 0.2, 2: 0.5}, np.unique(y, return_index=True)[1]
    pool = small_pool(X, class_prior=shares).add(firsts[:2], [0, 1])
    assert_allclose(list(pool.estimator_.class_prior.values()), [0.6, 0.4])
    assert pool.add(firsts[2], 2).estimator_.class_prior == shares


def test_without_two_classes_there_is_no_model():
    pool = LabelPool(np.eye(4))
    for row, label in enumerate("ab"):
        with pytest.raises(NotFittedError, match=r"two classes.*suggest"):
            _ = pool.estimator_
        pool.add(row, label)
    assert "estimator_" not in dir(pool)
    assert repr(pool) == "<LabelPool of 4 rows: 2 labeled in 2 classes, 0 skipped>"


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (BudgetedS3VMClassifier(solver="sgd"), "no posterior"),
        (BudgetedS3VMClassifier(C=-1), "C must be"),
        (SVC(), "must be a BudgetedS3VMClassifier"),
    ],
)
def test_unusable_estimators_are_refused_at_once(estimator, message):
    with pytest.raises((TypeError, ValueError), match=message):
        LabelPool(np.eye(4), estimator=estimator)


def test_a_memory_map_is_never_copied(tmp_path):
    X, y = blobs([40_000, 40_000], n_features=256)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    try:
        pool = small_pool(X, metric="cosine")
        label_rounds(pool, y, 2, 5)
        pool.audit(10)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.75 * X.nbytes


def test_a_weight_may_name_a_class_to_come_but_bad_shares_are_refused_at_once():
    X, y = blobs([30, 30, 30])
    rows = np.flatnonzero(y < 2)[::5]
    pool = small_pool(X, class_weight={2: 3}).add(rows, y[rows])
    assert pool.estimator_.classes_.tolist() == [0, 1]
    with pytest.raises(ValueError, match="sum to 1"):
        small_pool(X, class_prior={0: 50, 1: 20, 2: 30})


def test_a_smaller_audit_leaves_the_open_one_standing():
    X, y = blobs([40, 40])
    pool = small_pool(X).add(np.arange(0, 80, 8), y[::8])
    rows = pool.audit(20)
    pool.audit(5)
    assert pool.add(rows, y[rows]).accuracy().n_audited == 20
