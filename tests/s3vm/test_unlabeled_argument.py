"""`X_unlabeled`, for tools that would take the marker in y for a class."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_moons
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from tests.s3vm.data import keep_labels, small

POOL, TRUTH = make_moons(300, noise=0.06, random_state=0)
HIDDEN = keep_labels(TRUTH, 3, seed=1)
X, Y, REST = POOL[HIDDEN >= 0], TRUTH[HIDDEN >= 0], POOL[HIDDEN < 0]


@pytest.fixture(autouse=True)
def routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize(
    "params", [{}, {"solver": "sgd"}, {"metric": "learned"}], ids=str
)
@pytest.mark.parametrize("hold", [np.asarray, sp.csr_matrix, list])
def test_it_gives_the_model_of_marked_rows(params, hold):
    model = small(**params).fit(X, Y, X_unlabeled=hold(REST))
    expected = small(**params).fit(POOL, HIDDEN).decision_function(POOL)
    assert model.decision_function(POOL) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "outer",
    [
        VotingClassifier([("a", small()), ("b", small(n_neighbors=7))], voting="soft"),
        OneVsRestClassifier(small()),
        CalibratedClassifierCV(small(), cv=3),
    ],
    ids=lambda outer: type(outer).__name__,
)
def test_meta_estimators_pass_it_on(outer):
    assert small().fit(X, Y).score(POOL, TRUTH) < 0.95
    assert outer.fit(X, Y, X_unlabeled=REST).score(POOL, TRUTH) > 0.98


def test_cross_val_predict_passes_it_on():
    probabilities = cross_val_predict(
        small(), X, Y, cv=3, method="predict_proba", params={"X_unlabeled": REST}
    )
    assert_array_equal(probabilities.argmax(axis=1), Y)


def test_multilabel_works_through_one_against_rest():
    outer = OneVsRestClassifier(small()).fit(X, np.eye(2)[Y], X_unlabeled=REST)
    assert (outer.predict(POOL) == np.eye(2)[TRUTH]).mean() > 0.98


def test_a_pipeline_transforms_it():
    steps = [("scale", StandardScaler()), ("model", small())]
    pipeline = Pipeline(steps, transform_input=["X_unlabeled"])
    pipeline.fit(1000 * X, Y, X_unlabeled=1000 * REST)
    scale = pipeline[0].transform
    by_hand = small().fit(scale(1000 * X), Y, X_unlabeled=scale(1000 * REST))
    assert_array_equal(pipeline[-1].dual_coef_, by_hand.dual_coef_)


def test_rows_of_another_form_are_refused():
    with pytest.raises(ValueError, match=r"X_unlabeled.*transform_input"):
        small().fit(X, Y, X_unlabeled=REST[:, :1])
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match=r"X_unlabeled.*feature names"):
        small().fit(frame, Y, X_unlabeled=frame[["b", "a"]])
