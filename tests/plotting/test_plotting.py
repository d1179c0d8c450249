import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_iris, make_blobs, make_moons
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import LinearSVC

from skadanorm import AdaNormLogisticClassifier, BudgetedS3VMClassifier
from skadanorm.margin import NotSeparableError, margin_path, max_margin
from skadanorm.model_selection import (
    LabeledOnlyClassifier,
    SemiSupervisedSplit,
    mask_labels,
)
from skadanorm.plotting import (
    BudgetCurveDisplay,
    LabelCurveDisplay,
    MarginConvergenceDisplay,
)

X, Y = load_iris(return_X_y=True)


@pytest.fixture(autouse=True)
def figures_off_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def budget_display(scale=1):
    values = scale * np.array([[1.0, 3.0], [5.0, 7.0]])
    return BudgetCurveDisplay(
        budgets=[10, 20],
        errors=values / 100,
        sizes=values * 1e3,
        predict_times=values / 1e6,
    )


def test_matplotlib_is_imported_only_on_use():
    code = "import sys, skadanorm.plotting; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_missing_matplotlib_is_named_before_any_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    for display in MarginConvergenceDisplay, LabelCurveDisplay, BudgetCurveDisplay:
        with pytest.raises(ImportError, match=r"skadanorm\[plot\]"):
            display.from_estimator(None, X, Y)


def test_convergence_shows_the_path_the_rate_and_linear_svc():
    model = AdaNormLogisticClassifier(
        fit_intercept=False, max_iter=30, tol=None, random_state=0
    )
    ax, y = plt.subplots()[1], Y == 0
    display = MarginConvergenceDisplay.from_estimator(model, X, y, n_points=9, ax=ax)
    assert display.ax_ is ax and display.figure_ is ax.figure
    assert not hasattr(model, "coef_")

    curve, rate, peer = display.lines_
    path = margin_path(model, X, y, n_points=9)
    assert_allclose(curve.get_data(), [path.step, path.angle])
    step, angle = rate.get_data()
    assert angle[0] == pytest.approx(path.angle[path.step == step[0]].item())
    assert_allclose(angle**2 * np.log(step), angle[0] ** 2 * np.log(step[0]))
    svc = LinearSVC(fit_intercept=False).fit(X, y).coef_[0]
    best = max_margin(X, y, fit_intercept=False)
    cosine = svc @ best.coef[0] * best.margin / np.linalg.norm(svc)
    assert_allclose(peer.get_ydata(), np.degrees(np.arccos(cosine)), rtol=1e-3)


@pytest.mark.parametrize("container", [pd.DataFrame, sp.csr_array])
def test_convergence_with_many_classes_and_an_intercept(container):
    X, y = make_blobs(60, centers=[[0, 9], [9, 0], [9, 9]], random_state=0)
    model = AdaNormLogisticClassifier(standardize=True, random_state=0)
    display = MarginConvergenceDisplay.from_estimator(model, container(X), y)
    assert display.angle[-1] < 20 and 0 < display.linear_svc_angle < 20


def test_convergence_needs_separable_rows():
    with pytest.raises(NotSeparableError):
        MarginConvergenceDisplay.from_estimator(AdaNormLogisticClassifier(), X, Y)


def test_a_path_of_one_step_has_no_rate():
    assert len(MarginConvergenceDisplay(step=[1], angle=[45.0]).plot().lines_) == 1


def test_label_curve_fits_on_the_same_labels_with_and_without_the_rest():
    seen = []

    class Recorder(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            seen.append((set(X[y != -1, 0]), set(X[:, 0]), np.bincount(y[y != -1])))
            return self

        def predict(self, X):
            assert not seen[-1][1] & set(X[:, 0])
            return np.zeros(len(X))

    names = np.array(list("abc"))[Y]
    display = LabelCurveDisplay.from_estimator(
        Recorder(), np.arange(150)[:, None], names, n_labeled=[0.5, 6], cv=2
    )
    assert display.n_labeled.tolist() == [6, 38]
    assert_allclose(display.errors, 2 / 3)
    counts = [6, 6, 38, 38]
    for count, semi, plain in zip(counts, seen[::2], seen[1::2], strict=True):
        assert semi[0] == plain[0] == plain[1]
        assert (len(semi[0]), len(semi[1])) == (count, 75)
        assert np.ptp(semi[2]) <= 1


def test_label_curve_shows_the_gain_on_two_moons():
    X, y = make_moons(300, noise=0.05, random_state=0)
    model = LabelSpreading(gamma=60, alpha=0.9, max_iter=200)
    display = LabelCurveDisplay.from_estimator(
        model, X, y, baseline=GaussianNB(), n_labeled=[8, 20], random_state=0
    )
    assert (display.errors.mean(axis=1) < display.baseline_errors.mean(axis=1)).all()
    drawn = [line.get_ydata() / 100 for line in display.lines_]
    assert_allclose(drawn, np.mean([display.errors, display.baseline_errors], axis=2))
    assert legend_of(display.ax_) == ["With unlabeled rows", "Labeled rows only"]


def test_label_curve_with_every_label_is_cross_validation():
    y = mask_labels(np.array(list("abc"))[Y], 90, unlabeled="?", random_state=0)
    model = make_pipeline(LabeledOnlyClassifier(GaussianNB(), unlabeled="?"))
    display = LabelCurveDisplay.from_estimator(
        model, pd.DataFrame(X), y, n_labeled=[1.0], baseline=DummyClassifier(), cv=3
    )
    cv = SemiSupervisedSplit(3, unlabeled="?")
    assert_allclose(display.errors[0], 1 - cross_val_score(model, X, y, cv=cv))
    assert_allclose(display.baseline_errors, 2 / 3)


def test_label_curve_is_seeded_whatever_the_jobs():
    model = LabeledOnlyClassifier(KNeighborsClassifier(1))
    arguments = {"cv": GroupKFold(2), "groups": np.arange(150) % 4, "random_state": 0}
    first = LabelCurveDisplay.from_estimator(model, X, Y, **arguments)
    with parallel_config(backend="threading"):
        second = LabelCurveDisplay.from_estimator(model, X, Y, n_jobs=2, **arguments)
    assert first.n_labeled[[0, -1]].tolist() == [3, 75]
    assert_array_equal(first.errors, second.errors)


@pytest.mark.parametrize("n_labeled", [[2], [500], [], 10])
def test_label_curve_refuses_impossible_counts(n_labeled):
    with pytest.raises(ValueError, match="n_labeled"):
        LabelCurveDisplay.from_estimator(LabelSpreading(), X, Y, n_labeled=n_labeled)


def test_budget_curve_measures_the_models_of_each_budget():
    y, cv = mask_labels(Y, 60, random_state=0), SemiSupervisedSplit(2)
    model = make_pipeline(StandardScaler(), BudgetedS3VMClassifier(random_state=0))
    display = BudgetCurveDisplay.from_estimator(model, X, y, budgets=[50, 6], cv=2)
    assert display.budgets.tolist() == [6, 50]
    assert (display.sizes[0] < display.sizes[1]).all()
    assert (display.predict_times > 0).all()

    model[-1].set_params(budget_labeled=6, budget_unlabeled=6)
    assert_allclose(display.errors[0], 1 - cross_val_score(model, X, y, cv=cv))
    train, _ = next(cv.split(X, y))
    size = len(pickle.dumps(model.fit(X[train], y[train])))
    assert display.sizes[0, 0] == pytest.approx(size, rel=0.05)


def test_budget_curve_names_what_is_wrong():
    with pytest.raises(TypeError, match="BudgetedS3VMClassifier"):
        BudgetCurveDisplay.from_estimator(LinearSVC(), X, Y)
    with pytest.raises(ValueError, match="budgets"):
        BudgetCurveDisplay.from_estimator(BudgetedS3VMClassifier(), X, Y, budgets=[0])
    with pytest.raises(ValueError, match="one subplot or three"):
        budget_display().plot(plt.subplots(2)[1])


def test_budget_curves_divide_one_subplot_and_overlay():
    figure, ax = plt.subplots()
    first = budget_display().plot(ax, name="small")
    second = budget_display(10).plot(first.axes_, name="large")
    assert first.ax_ is ax and figure.axes == list(second.axes_)
    assert_allclose([line.get_ydata() for line in first.lines_], [[2, 6]] * 3)
    assert legend_of(ax) == ["small", "large"]
    assert all(panel.get_ylim()[1] > 65 for panel in second.axes_)
