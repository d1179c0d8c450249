"""Both estimators among scikit-learn's other tools."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import DecisionBoundaryDisplay, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr

from skadanorm.model_selection import SemiSupervisedSplit
from tests.learners import (
    adanorm,
    assert_same_scores,
    blobs,
    both_solvers,
    every_learner,
    snapshot,
    stream,
    task,
)

NAMES = ["a", "b", "c", "noise"]
WEIGHTS = np.linspace(0.1, 3, 60)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.fixture(params=["pandas", "polars"])
def frame_of(request):
    if request.param == "pandas":
        return lambda X: pd.DataFrame(X, columns=NAMES)
    frame = pl.DataFrame({"a": [0.0]})
    if not hasattr(StandardScaler().fit(frame), "feature_names_in_"):
        pytest.skip("this scikit-learn finds no names in this polars")
    return lambda X: pl.DataFrame(X, schema=NAMES, orient="row")


@every_learner
def test_verbose_prints_a_line_a_step(make, capsys):
    make().fit(*task(make))
    assert capsys.readouterr().out == ""
    model = make(verbose=1).fit(*task(make))
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) >= 2
    assert all(line.startswith(f"[{type(model).__name__}] ") for line in lines)


@every_learner
def test_fit_refuses_an_argument_that_nothing_takes(make):
    for routing in (False, True):
        with (
            sklearn.config_context(enable_metadata_routing=routing),
            pytest.raises(TypeError, match="sample_weights"),
        ):
            make().fit(*task(make), sample_weights=WEIGHTS)


@every_learner
def test_weights_are_routed_through_a_pipeline_and_a_search(make, routing):
    X, y = task(make)
    scaler = StandardScaler().set_fit_request(sample_weight=False)
    model = make().set_fit_request(sample_weight="trust")
    model.set_score_request(sample_weight=True)
    pipeline, cv = make_pipeline(scaler, model), SemiSupervisedSplit(2)
    search = GridSearchCV(pipeline, {}, cv=cv, error_score="raise")
    found = search.fit(X, y, trust=WEIGHTS).best_estimator_[-1]
    scaled = scaler.fit_transform(X)
    assert_same_scores(found, make().fit(scaled, y, WEIGHTS), scaled, atol=0)


@every_learner
def test_routed_weights_reach_score(make, routing):
    X, y = task(make)
    y[:3] = y[2::-1]
    model = make().set_fit_request(sample_weight=False)
    model.set_score_request(sample_weight=True)
    train, test = np.arange(30, 60), np.arange(30)
    result = cross_validate(
        model, X, y, cv=[(train, test)], params={"sample_weight": WEIGHTS}
    )
    model.fit(X[train], y[train])
    assert result["test_score"] == model.score(X[test], y[test], WEIGHTS[test])
    assert result["test_score"] != model.score(X[test], y[test])


@every_learner
def test_unrequested_weights_are_not_dropped_silently(make, routing):
    pipeline = make_pipeline(make())
    with pytest.raises(UnsetMetadataPassedError):
        pipeline.fit(*task(make), sample_weight=WEIGHTS)


@every_learner
def test_feature_names_are_kept_and_checked(make, frame_of):
    X, y = task(make)
    frame = frame_of(X)
    for model in (make().fit(frame, y), stream(make(), frame, y)):
        assert model.feature_names_in_.tolist() == NAMES
        for method in (model.partial_fit, model.score):
            with pytest.raises(ValueError, match="same order"):
                method(frame[NAMES[::-1]], y)
            with pytest.warns(UserWarning, match="valid feature names"):
                method(X, y)
        assert not hasattr(model.fit(X, y), "feature_names_in_")


@every_learner
@pytest.mark.parametrize(
    ("n_classes", "response"),
    [(2, "decision_function"), (2, "predict_proba"), (3, "predict")],
)
def test_decision_boundary_display(make, n_classes, response):
    X, y = task(make, n_classes=n_classes)
    X = pd.DataFrame(X[:, :2], columns=NAMES[:2])
    model = make().fit(X, y)
    display = DecisionBoundaryDisplay.from_estimator(
        model, X, grid_resolution=5, response_method=response, ax=Figure().subplots()
    )
    grid = pd.DataFrame({"a": display.xx0.ravel(), "b": display.xx1.ravel()})
    expected = getattr(model, response)(grid).reshape(25, -1)[:, -1]
    assert_allclose(display.response.ravel(), expected)


@every_learner
def test_permutation_importance_finds_the_noise(make):
    X, y = task(make)
    result = permutation_importance(make().fit(X, y), X, y, random_state=0)
    assert result.importances_mean[3] < 0.03 < result.importances_mean[:3].min()


@every_learner
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_frozen_model_can_be_calibrated(make, n_classes):
    model = make().fit(*task(make, n_classes=n_classes))
    before = snapshot(model)
    calibrated = CalibratedClassifierCV(FrozenEstimator(model), cv=2)
    calibrated.fit(*blobs(n_classes=n_classes, seed=1))
    assert calibrated.score(*blobs(n_classes=n_classes, seed=2)) > 0.95
    assert snapshot(model) == before


def test_feature_selection_by_adanorms_coefficients():
    X, y = blobs()
    selector = SelectFromModel(adanorm()).fit(pd.DataFrame(X, columns=NAMES), y)
    assert selector.get_feature_names_out().tolist() == NAMES[:3]
    streamed = SelectFromModel(adanorm()).partial_fit(X, y, classes=[0, 1, 2])
    assert_array_equal(streamed.get_support(), selector.get_support())
    eliminated = RFE(adanorm(), n_features_to_select=3).fit(X, y)
    assert_array_equal(eliminated.support_, selector.get_support())


@every_learner
def test_html_shows_whether_a_model_is_fitted(make):
    X, y = task(make)
    assert "<span>Not fitted</span>" in estimator_html_repr(make())
    for model in (make().fit(X, y), stream(make(), X, y)):
        assert "<span>Fitted</span>" in estimator_html_repr(model)


@both_solvers
def test_a_stream_without_labels_can_be_displayed(make):
    model = make().partial_fit(blobs()[0], np.full(60, -1), [0, 1, 2])
    assert type(model).__name__ in model._repr_mimebundle_()["text/html"]
