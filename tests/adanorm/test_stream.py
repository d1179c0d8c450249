import pickle
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import recall_score

from skadanorm import AdaNormLogisticClassifier
from skadanorm._adanorm.state import State
from tests.adanorm.data import noisy, parameters, stream


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"standardize": True, "class_weight": "balanced", "alpha": 0.01},
        {"standardize": True, "half_life": 50},
        {"gradient_noise": 0.1},
        {"standardize": "robust", "alpha": 0.01, "l1_ratio": 0.5},
    ],
    ids=str,
)
def test_neither_the_cut_nor_the_layout_matters(params):
    X, y = noisy(300, n_classes=3, density=0.6)
    X[150, 0] = 100
    weights = np.random.default_rng(0).integers(3, size=300)
    whole = parameters(stream(X, y, 1000, weights, **params))
    for rows, cut in (X, 1), (X, 7), (sp.csr_array(X), 40):
        assert_allclose(
            parameters(stream(rows, y, cut, weights, **params)), whole, 1e-7
        )


def test_a_stored_stream_resumes_to_the_same_bits():
    X, y = noisy(200, n_classes=3, density=0.5)
    model = stream(sp.csr_array(X), y, 50, standardize=True, half_life=80)
    stored = pickle.dumps(model)
    assert b"_adanorm." not in stored
    resumed = pickle.loads(stored).partial_fit(X, y)
    assert_array_equal(parameters(resumed), parameters(model.partial_fit(X, y)))


def test_balanced_weights_follow_the_running_counts():
    X, y = noisy(6000)
    kept = (y == 0) | (np.arange(6000) % 20 == 0)
    plain, balanced = (
        recall_score(y, stream(X[kept], y[kept], 100, class_weight=kind).predict(X))
        for kind in (None, "balanced")
    )
    assert plain < 0.5 < 0.7 < balanced


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("first", [0, 1e-8])
def test_untypical_first_rows_do_no_lasting_harm(first, standardize):
    X, y = noisy(2000)
    expected = stream(X, y, 500).score(X, y)
    odd = X.copy()
    odd[:10] *= first
    assert stream(odd, y, 500, standardize=standardize).score(X, y) > expected - 0.02


def test_half_life_follows_a_reversal():
    X, y = noisy(4000)
    y[3600:] = 1 - y[3600:]
    assert stream(X, y, 500).score(X[3600:], y[3600:]) < 0.6
    assert stream(X, y, 500, half_life=100).score(X[3600:], y[3600:]) > 0.75


def test_half_life_forgets_the_moments():
    X, y = noisy(4000)
    X[:1000] = 1000 * X[:1000] + 5000
    model = stream(X, y, 500, standardize=True, half_life=100)
    assert model.score(X[1000:], y[1000:]) > 0.75


@pytest.mark.parametrize("standardize", [True, "robust"])
def test_a_column_that_is_long_absent_keeps_its_coefficient(standardize):
    X, y = noisy(1000, 3, density=0.2)
    model = stream(X, y, 1000, standardize=standardize, half_life=32)
    X[:, 0] = 0
    settled = model.partial_fit(X, y).coef_[0, 0]
    # Over a thousand half-lives: its weight among the rows would underflow.
    model.partial_fit(np.tile(X, (36, 1)), np.tile(y, 36))
    assert model.coef_[0, 0] == pytest.approx(settled, rel=0.15)
    assert abs(settled) > 0.1


def test_a_short_half_life_stays_bounded_on_noise():
    X, _ = noisy(5000, 50)
    assert np.linalg.norm(stream(X, np.arange(5000) % 2, 5000, half_life=3).coef_) < 10


def test_a_batch_without_weight_changes_nothing():
    X, y = noisy(100)
    model = AdaNormLogisticClassifier().partial_fit(X, y, [0, 1], np.zeros(100))
    assert_array_equal(
        parameters(model.partial_fit(X, y)), parameters(stream(X, y, 100))
    )
    before = pickle.dumps(model)
    assert pickle.dumps(model.partial_fit(X, y, sample_weight=np.zeros(100))) == before


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_batch_of_no_rows_changes_nothing(container):
    X, y = noisy(100)
    nothing = container(X[:0]), []
    model = AdaNormLogisticClassifier().partial_fit(*nothing, [0, 1]).partial_fit(X, y)
    assert_array_equal(parameters(model), parameters(stream(X, y, 100)))
    before = pickle.dumps(model.fit(X, y))
    assert pickle.dumps(model.partial_fit(*nothing)) == before


@pytest.mark.parametrize(
    ("row", "label", "classes", "message"),
    [
        (np.full((1, 6), np.inf), [0], None, "infinity"),
        (np.ones((1, 5)), [0], None, "5 features"),
        (np.ones((1, 6)), [2], None, "not among the classes"),
        (np.ones((1, 6)), [np.nan], None, "missing labels"),
        (np.ones((1, 6)), [0, 1], None, "inconsistent"),
        (np.ones((1, 6)), [0], [0, 2], "not the same"),
    ],
)
def test_one_row_calls_are_still_checked(row, label, classes, message):
    model = stream(*noisy(50), 50)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(row, np.array(label), classes)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "change",
    [{"standardize": True}, {"fit_intercept": False}, {"standardize": False}],
)
def test_a_stream_cannot_change_its_coordinates(change):
    X, y = noisy(50)
    with pytest.raises(ValueError, match=next(iter(change))):
        stream(X, y, 50).set_params(**change).partial_fit(X, y)


@pytest.mark.parametrize("dtype", ["f4", "i8", np.dtype(float).newbyteorder()], ids=str)
@pytest.mark.parametrize("name", ["table", "intercepts"])
def test_a_state_of_another_type_is_refused(name, dtype):
    X, y = noisy(200)
    model = stream(X, y, 200)
    iterate = model._model.state.iterate
    setattr(iterate, name, getattr(iterate, name).astype(dtype))
    with pytest.raises(ValueError, match=r"cannot read|float64"):
        model.partial_fit(X[:1], y[:1])


def test_new_class_weights_apply_at_once():
    X, y = noisy(1000)
    model = stream(X, y, 1000, average=False).set_params(class_weight={0: 0})
    before = parameters(model)
    assert_allclose(parameters(model.partial_fit(X[y == 0][:5], [0] * 5)), before)


def test_a_class_can_return_after_it_has_been_forgotten():
    X, y = noisy(8000, n_classes=3)
    kept = (y > 0) | (np.arange(8000) < 500) | (np.arange(8000) >= 7000)
    model = stream(X[kept], y[kept], 1000, class_weight="balanced", half_life=100)
    assert model.score(X, y) > stream(X, y, 1000, half_life=100).score(X, y) - 0.05


@pytest.mark.parametrize(
    ("params", "most"),
    [({"standardize": False}, 30), ({}, 15), ({"half_life": 2}, 1000 / 8 + 15)],
    ids=str,
)
def test_the_scales_are_seldom_refreshed(params, most):
    X, y = noisy(1000)
    X[200::50] *= 1e5
    rescale = State.rescale
    with mock.patch.object(State, "rescale", autospec=True, side_effect=rescale) as spy:
        stream(X, y, 1000, **params)
    assert spy.call_count <= most


def test_a_row_that_outweighs_all_others_brings_new_scales_at_once():
    X, y = noisy(1010)
    X[1000:, 0] += 1e4
    model = stream(X, y, 1000, standardize=True)
    assert np.abs(model.decision_function(X[1000:])).max() < 100


def test_the_unit_does_not_matter_after_many_rows_of_zeros():
    X, y = noisy(600)
    X[:200] = 0
    small, large = (stream(X * unit, y, 600) for unit in (2.0**-20, 2.0**20))
    assert_allclose(small.coef_, large.coef_ * 2.0**40)


def test_a_few_rows_hardly_move_the_intercept_of_a_fit():
    X, y = noisy(50)
    model = AdaNormLogisticClassifier(average=False, random_state=0).fit(X, y)
    before, surest = model.intercept_, model.decision_function(X).argmax()
    model.partial_fit(X[[surest] * 20], y[[surest] * 20])
    assert_allclose(model.intercept_, before, atol=0.1)
