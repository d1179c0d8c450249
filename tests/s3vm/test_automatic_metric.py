"""``metric="auto"``: what it chooses, and that every way to train chooses alike."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool
from tests.s3vm.data import digits, documents, keep_labels, small
from tests.s3vm.training import every_way, fit, stream

WINE, CULTIVARS = load_wine(return_X_y=True)
PIXELS = digits()[0][:400]
NORMAL = np.random.default_rng(0).normal(size=(400, 60))
ONE_HOT = sp.eye(1200, format="csr")[::3]
WITH_GAP = PIXELS.copy()
WITH_GAP[201, 30] = np.nan
KINDS = {
    "pixels": (PIXELS, "euclidean"),
    "embeddings": (NORMAL / np.linalg.norm(NORMAL, axis=1)[:, None], "euclidean"),
    "tf-idf": (documents(400)[0], "euclidean"),
    "a narrow table": (NORMAL[:, :10], "learned"),
    "a wide table": (NORMAL * np.logspace(0, 4, 60), "learned"),
    "a standardised table": (scale(NORMAL), "learned"),
    "codes": (np.digitize(NORMAL, [-1, 0, 1]), "learned"),
    "one-hot columns": (ONE_HOT, "learned"),
    "years beside them": (sp.hstack([1990 + PIXELS[:, 3:5], ONE_HOT]), "learned"),
    "word counts": ((20 * documents(400)[0]).ceil(), "euclidean"),
    "a missing cell": (WITH_GAP, "learned"),
}


def automatic(**params):
    return small(metric="auto", budget_unlabeled=30, **params)


def in_a_pool(model, X, y):
    known = np.flatnonzero(y >= 0)
    return LabelPool(X, estimator=model, random_state=0).add(known, y[known]).estimator_


@pytest.mark.parametrize("kind", KINDS)
def test_it_goes_by_the_kind_of_rows(kind):
    X, expected = KINDS[kind]
    y = keep_labels(np.arange(400) % 2, 3)
    assert automatic().fit(X, y).metric_ == expected


@every_way
@pytest.mark.parametrize("kind", ["pixels", "a wide table", "a missing cell"])
def test_every_way_to_train_chooses_alike(train, kind):
    X, expected = KINDS[kind]
    model = train(automatic(), X, keep_labels(np.arange(400) % 2, 3))
    assert model.metric_ == expected


@pytest.mark.parametrize("train", [fit, stream, in_a_pool])
def test_a_raw_table_needs_no_argument(train):
    y = keep_labels(CULTIVARS, 5)
    model = train(BudgetedS3VMClassifier(random_state=0), WINE, y)
    assert model.metric_ == "learned"
    assert model.score(WINE, CULTIVARS) > 0.85
    assert train(small(), WINE, y).score(WINE, CULTIVARS) < 0.8


def test_it_gives_the_model_of_the_metric_that_it_names():
    y = keep_labels(CULTIVARS, 5)
    chosen, given = (small(metric=m).fit(WINE, y) for m in ("auto", "learned"))
    assert_array_equal(chosen.dual_coef_, given.dual_coef_)


@pytest.mark.parametrize("params", [{"gamma": 1e-4}, {"solver": "sgd"}])
def test_a_given_width_and_the_papers_solver_stay_in_the_units_of_X(params):
    assert automatic(**params).fit(WINE, CULTIVARS).metric_ == "euclidean"


def test_a_stream_waits_for_enough_rows_even_across_a_pickle():
    y = keep_labels(digits()[1][:400], 3)
    model = automatic().partial_fit(PIXELS[:1], y[:1], classes=range(10))
    model = pickle.loads(pickle.dumps(model)).partial_fit(PIXELS[1:], y[1:])
    whole = small(budget_unlabeled=30).partial_fit(PIXELS, y, classes=range(10))
    assert model.metric_ == "euclidean"
    assert_allclose(model.predict_proba(PIXELS), whole.predict_proba(PIXELS))
    assert (
        model.partial_fit(NORMAL[:, :1] * np.logspace(0, 4, 64), y).metric_
        == "euclidean"
    )
    with pytest.raises(ValueError, match="learned"):
        model.partial_fit(WITH_GAP, y)
