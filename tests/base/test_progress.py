"""scikit-learn's callbacks, which came in 1.9 and learned routing in 1.10."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.metrics import accuracy_score, log_loss, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skadanorm.model_selection import SemiSupervisedSplit
from tests.learners import adanorm, blobs, every_learner, sgd, task

callback = pytest.importorskip("sklearn.callback")

ROUTES = "scoring_val" in inspect.signature(callback.ScoringMonitor).parameters
WEIGHTS = np.linspace(0.5, 3, 60)


class Recorder(callback.FitCallback):
    """Notes its hooks, and stops or fails at the end of the first step if told to."""

    def __init__(self, action=None):
        self.events, self.action = [], action

    def setup(self, estimator, context):
        self.events.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.events.append("begin")

    def on_fit_task_end(self, estimator, context):
        self.events.append("end")
        if self.action == "interrupt":
            raise KeyboardInterrupt
        return self.action == "stop"

    def teardown(self, estimator, context):
        self.events.append("teardown")


def loss_scorer(routing):
    scorer = make_scorer(log_loss, response_method="predict_proba")
    return scorer.set_score_request(sample_weight=True) if routing else scorer


def monitor_of(scorer):
    name = "scoring_train" if ROUTES else "scoring"
    return callback.ScoringMonitor(**{name: {"watched": scorer}})


def last_score(monitor, dataset="train"):
    """Return the score of the finished fit."""
    log = monitor.get_logs()
    rows = getattr(log, f"{dataset}_scores") if ROUTES else log.data
    return next(row["watched"] for row in rows if row["task_name"] == "fit")


@every_learner
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_the_monitor_scores_the_labeled_rows(make, routing, weights):
    X, y = task(make)
    with config_context(enable_metadata_routing=routing):
        monitor = monitor_of(loss_scorer(routing))
        model = make().set_callbacks(monitor).fit(X, y, sample_weight=weights)
    known = y >= 0
    expected = log_loss(
        y[known],
        model.predict_proba(X[known]),
        sample_weight=None if weights is None else weights[known],
    )
    assert_allclose(last_score(monitor), expected)
    unwatched = make().fit(X, y, sample_weight=weights)
    assert_allclose(model.predict_proba(X), unwatched.predict_proba(X), rtol=0)


@every_learner
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("outer", ["pipeline", "search"])
def test_callbacks_inside_meta_estimators(make, routing, weighted, outer, capsys):
    pytest.importorskip("rich")
    X, y = task(make)
    with config_context(enable_metadata_routing=routing):
        monitor = monitor_of(loss_scorer(routing))
        model, scaler = make().set_callbacks(monitor), StandardScaler()
        if routing:
            model.set_fit_request(sample_weight=True)
            model.set_score_request(sample_weight=True)
            scaler.set_fit_request(sample_weight=False)
        if outer == "pipeline":
            meta = Pipeline([("scale", scaler), ("model", model)])
            name = "sample_weight" if routing else "model__sample_weight"
        else:
            meta = GridSearchCV(model, {"random_state": [0]}, cv=SemiSupervisedSplit(2))
            name = "sample_weight"
        meta.set_callbacks(callback.ProgressBar(max_propagation_depth=None))
        meta.fit(X, y, **({name: WEIGHTS} if weighted else {}))
    assert meta.score(*blobs()) > 0.9
    assert type(model).__name__ in capsys.readouterr().out
    assert len(monitor.get_logs(select="all")) > 0


@every_learner
def test_the_monitor_takes_any_labels_that_fit_takes(make):
    X, y = task(make)
    monitor = monitor_of(make_scorer(accuracy_score))
    make().set_callbacks(monitor).fit(X, np.where(y < 0, None, y))
    assert last_score(monitor) == 1


@every_learner
def test_the_progress_bar_ends_full(make, capsys):
    pytest.importorskip("rich")
    make().set_callbacks(callback.ProgressBar()).fit(*task(make), WEIGHTS)
    assert "100%" in capsys.readouterr().out


@every_learner
@pytest.mark.skipif(not ROUTES, reason="needs scikit-learn 1.10")
def test_a_validation_set_reaches_the_monitor(make):
    X_val, y_val = blobs(seed=1)
    with config_context(enable_metadata_routing=True):
        scoring = {"watched": make_scorer(accuracy_score)}
        monitor = callback.ScoringMonitor(scoring_val=scoring)
        monitor.set_on_fit_task_end_request(X_val=True, y_val=True)
        model = make().set_callbacks(monitor).fit(*task(make), X_val=X_val, y_val=y_val)
    assert last_score(monitor, "val") == model.score(X_val, y_val)


@every_learner
def test_every_task_that_begins_ends(make):
    recorder = Recorder()
    make().set_callbacks(recorder).fit(*task(make))
    n_steps = recorder.events.count("end") - 1
    steps = ["begin", "end"] * n_steps
    assert n_steps >= 2
    assert recorder.events == ["setup", "begin", *steps, "end", "teardown"]


@every_learner
def test_an_interrupted_fit_tears_its_callbacks_down(make):
    recorder = Recorder("interrupt")
    model = make().set_callbacks(recorder)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*task(make))
    assert recorder.events[-1] == "teardown"
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(("make", "n_iter"), [(adanorm, 1), (sgd, 100)])
def test_a_callback_can_stop_training(make, n_iter):
    assert make().set_callbacks(Recorder("stop")).fit(*task(make)).n_iter_ == n_iter
