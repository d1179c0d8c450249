"""The paper's claims, and the path that shows them."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.preprocessing import normalize

from skadanorm import AdaNormLogisticClassifier
from skadanorm.margin import NotSeparableError, margin_path, max_margin
from tests.adanorm.data import noisy, plain, separable
from tests.adanorm.reference import other_rule


@pytest.mark.parametrize("loss", ["log_loss", "exponential"])
@pytest.mark.parametrize(
    "noise",
    [
        {"bootstrap": True},
        {"bootstrap": True, "batch_size": 5},
        {"batch_size": 60, "gradient_noise": 0.02},
        {"bootstrap": True, "gradient_noise": 0.02},
    ],
    ids=str,
)
def test_the_iterate_turns_towards_the_max_margin_direction(noise, loss):
    X, y = separable()
    model = AdaNormLogisticClassifier(
        loss=loss,
        eta0=1.0,
        average=False,
        fit_intercept=False,
        max_iter=1000,
        tol=None,
        random_state=0,
        **noise,
    )
    path = margin_path(model, X, y, n_points=4)
    assert (np.diff(path.loss) < 0).all()
    assert (np.diff(path.norm) > 0).all()
    assert path.angle[-1] < path.angle[1] < path.angle[0]
    assert 0.7 * path.best_margin < path.margin[-1] <= path.best_margin


STEPS = np.array([200, 4000])


def keeps_the_rate(chords):
    """Theorem 4.3: the best chord so far, times ln(n)^((1 - epsilon) / 2), vanishes.

    `chords` has one for each step. Here epsilon is 0.02, and the product must fall by a
    tenth between the STEPS.
    """
    scaled = np.minimum.accumulate(chords)[STEPS - 1] * np.log(STEPS) ** 0.49
    return bool(scaled[1] < 0.9 * scaled[0])


def test_the_rate_of_theorem_4_3_holds_in_any_unit_unlike_for_other_rules():
    # eta0 is a length of the model, so 1 / unit is the same choice in every unit.
    # One row holds the margin, and all others pull the iterate to one side of it.
    signed, y = np.array([[1, 0.1], [2, 0.6], [3, 0.7], [2.5, 0.8]]), np.arange(4) % 2
    X, best = signed * (2 * y[:, np.newaxis] - 1), signed[0] / np.linalg.norm(signed[0])
    for seed, unit in enumerate([1e-3, 1, 1e3]):
        model = AdaNormLogisticClassifier(
            eta0=1 / unit,
            average=False,
            fit_intercept=False,
            bootstrap=True,
            batch_size=4,
            max_iter=STEPS[-1],
            tol=None,
            random_state=seed,
        )
        path = margin_path(model, unit * X, y, n_points=200)
        chords = 2 * np.sin(np.radians(path.angle) / 2)
        at = np.searchsorted(path.step, np.arange(STEPS[-1]) + 1, side="right") - 1
        assert keeps_the_rate(chords[at])

    # The test has teeth. Plain SGD needs a step that suits the unit, and diagonal
    # AdaGrad heads for another direction.
    def chords_of(rule, unit):
        path = other_rule(rule, unit * signed, 1 / unit, STEPS[-1])
        return np.linalg.norm(normalize(path) - best, axis=1)

    assert not any(keeps_the_rate(chords_of("sgd", unit)) for unit in (1e-3, 1e3))
    assert not keeps_the_rate(chords_of("diagonal", 1))


@pytest.mark.parametrize("params", [{}, {"batch_size": 7}, {"early_stopping": True}])
def test_the_path_ends_at_the_model_of_fit(params):
    X, y = separable()
    model = plain(fit_intercept=False, **params)
    path = margin_path(model, X, y)
    assert not hasattr(model, "classes_")
    model.fit(X, y)
    assert (path.step[0], path.step[-1]) == (1, model.t_)
    assert_allclose(path.norm[-1], np.linalg.norm(model.coef_))
    if not model.early_stopping:
        best = max_margin(X, y, fit_intercept=False)
        cosine = np.vdot(best.coef, model.coef_) * best.margin / path.norm[-1]
        assert_allclose(path.angle[-1], np.degrees(np.arccos(cosine)), rtol=1e-5)
        assert_allclose(path.margin[-1], model.margin_)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_the_path_is_measured_where_the_iterate_moves(container):
    X, y = separable()
    X += 5
    model = AdaNormLogisticClassifier(standardize=True, random_state=0)
    path = margin_path(model, container(X), y)
    rows = np.column_stack([(X - X.mean(0)) / X.std(0), np.ones(len(X))])
    best = max_margin(rows, y, fit_intercept=False)
    assert_allclose(path.best_margin, best.margin, rtol=1e-5)
    assert 0 < path.margin[-1] < path.best_margin


def test_the_path_refuses_what_it_cannot_measure():
    with pytest.raises(NotSeparableError):
        margin_path(AdaNormLogisticClassifier(), *noisy(200))
    with pytest.raises(ValueError, match="n_points"):
        margin_path(AdaNormLogisticClassifier(), *separable(), n_points=1)
    with pytest.raises(TypeError, match="AdaNormLogisticClassifier"):
        margin_path(None, *separable())
