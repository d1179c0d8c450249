"""Training in batches."""

import pickle

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from skadanorm._s3vm.sgd import state as sgd
from skadanorm._s3vm.sgd.sampling import Purpose, update_reservoir
from skadanorm._s3vm.sgd.solver import train
from skadanorm._s3vm.sketch.prototypes import Rows

from .helpers import accuracy, blobs, fit, scores, settings, states

SMALL = {"budget_labeled": 20, "budget_unlabeled": 20}


def stream(X, codes, size, state=None, **chosen):
    state = state or sgd.start(X.shape[1], 3, 0)
    for begin in range(0, X.shape[0], size):
        batch = slice(begin, begin + size)
        state = fit(X[batch], codes[batch], state=state, **{**SMALL, **chosen})
    return state


@pytest.mark.parametrize("size", [1, 50])
@pytest.mark.parametrize("order", ["shuffled", "by class", "labels last"])
def test_a_stream_is_nearly_as_good_as_one_batch(size, order):
    X, y, codes = blobs(n_rows=300, n_classes=3, n_labeled=100)
    rows = {
        "shuffled": np.random.default_rng(0).permutation(300),
        "by class": np.argsort(y, kind="stable"),
        "labels last": np.arange(300)[::-1],
    }[order]
    whole = accuracy(fit(X, codes, gamma=0.1, **SMALL), X, y)
    assert whole > 0.9
    assert accuracy(stream(X[rows], codes[rows], size, gamma=0.1), X, y) > whole - 0.03


def test_rows_before_the_first_label_wait_and_are_then_used():
    X, _, codes = blobs(n_classes=3)
    waiting = stream(X[24:], codes[24:], 10)
    assert waiting.n_steps == 0
    assert sgd.expansion(waiting)[1].shape == (3, 0)
    assert len(stream(X[:24], codes[:24], 24, waiting).unlabeled.vectors) == 20


def test_one_labeled_row_is_a_model():
    X = np.ones((1, 2))
    assert scores(stream(X, np.array([2]), 1), X).argmax() == 2


def test_a_class_factor_of_zero_takes_no_step_on_its_rows():
    X, _, _ = blobs()
    factors = np.array([0.0, 1, 1])
    assert stream(X, np.zeros(60, int), 30, factors=factors).n_steps == 0


def test_the_state_stops_growing():
    X, y, _ = blobs(n_rows=4000, n_classes=3)
    codes = np.where(np.arange(4000) % 2, y, -1)
    early = stream(X[:500], codes[:500], 250)
    late = stream(X[500:], codes[500:], 250, early)
    assert len(pickle.dumps(late.to_record())) < 1.01 * len(
        pickle.dumps(early.to_record())
    )


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_a_read_only_copy_resumes_to_the_same_bits(tmp_path, container):
    X, y, _ = blobs(n_rows=400, n_classes=3)
    X, codes = container(X), np.where(np.arange(400) % 2, y, -1)
    half = stream(X[:200], codes[:200], 100)
    joblib.dump(half.to_record(), tmp_path / "state")
    loaded = sgd.SGDState.from_record(joblib.load(tmp_path / "state", mmap_mode="r"))
    assert_array_equal(
        scores(stream(X[200:], codes[200:], 100, loaded), X),
        scores(stream(X[200:], codes[200:], 100, half), X),
    )


def test_no_state_changes_once_yielded():
    X, _, codes = blobs(n_classes=3)
    seen = [(state, pickle.dumps(state)) for state in states(X, codes, **SMALL)]
    stream(X, codes, 60, seen[-1][0])
    assert len(seen) == 10
    assert all(pickle.dumps(state) == then for state, then in seen)


def test_batches_may_change_dtype_and_container():
    X, _, codes = blobs(n_classes=3)
    X = X.astype(np.float32)
    mixed = plain = None
    for batch in (X, sp.csr_array(X), X.astype(np.float64), X):
        mixed, plain = stream(batch, codes, 60, mixed), stream(X, codes, 60, plain)
    assert scores(mixed, X) == pytest.approx(scores(plain, X), abs=1e-8)


@pytest.mark.parametrize(
    "change",
    [
        {"budget_labeled": 8, "budget_unlabeled": 0},
        {"budget_labeled": None, "budget_unlabeled": 40},
        {"maintenance": "removal"},
        {"gamma": 0.2},
    ],
)
def test_settings_may_change_between_batches(change):
    X, y, codes = blobs(n_rows=200, n_classes=3, n_labeled=100, spread=0.6)
    state = stream(X, codes, 200, gamma=0.1)
    for chosen in ({**SMALL, "gamma": 0.1, **change}, {**SMALL, "gamma": 0.1}):
        state = stream(X, codes, 200, state, **chosen)
        assert len(state.unlabeled.vectors) <= chosen["budget_unlabeled"]
        assert len(state.labeled.vectors) <= (chosen["budget_labeled"] or 100)
        assert accuracy(state, X, y) > 0.95


def test_rows_are_read_through_their_transform():
    X, _, codes = blobs(n_classes=3)
    rows = Rows(X, np.arange(60), codes.astype(np.int32), np.ones(60), np.tanh)
    *_, state = train(sgd.start(3, 3, 0), rows, np.ones(3), settings(), 0.5)
    expected = fit(np.tanh(X), codes)
    assert_array_equal(scores(state, X), scores(expected, X))
    assert_array_equal(state.past_labeled.vectors, expected.past_labeled.vectors)


@pytest.mark.parametrize("positions", [[0, 1], [0, 3], [2, 1], [0, 1, 3], [3, 0, 2]])
def test_new_classes_leave_the_old_ones_as_they_were(positions):
    X, _, codes = blobs(n_classes=len(positions))
    state = fit(X, codes, **SMALL)
    grown = sgd.add_classes(state, positions, 4)
    before, after = scores(state, X), scores(grown, X)
    if len(positions) == 2:
        before = before * [-0.5, 0.5]
    assert_allclose(after[:, positions], before, atol=1e-12)
    assert_array_equal(after.argmax(axis=1), np.take(positions, before.argmax(axis=1)))
    assert_array_equal(grown.class_totals[positions], state.class_totals)
    assert_array_equal(grown.past_labeled.codes, np.take(positions, codes[:24]))
    hits = grown.recent_scores.argmax(axis=1) == grown.recent_codes
    assert hits.mean() > 0.8


def test_no_new_class_changes_nothing():
    X, _, codes = blobs()
    state = fit(X, codes, **SMALL)
    assert_equal(sgd.add_classes(state, [0, 1], 2).to_record(), state.to_record())


@pytest.mark.parametrize("positions", [[0, 2], [1, 2], [0, 1, 3]])
def test_a_class_added_in_mid_stream_is_learned(positions):
    n_classes = len(positions) + 1
    X, y, _ = blobs(600, n_classes, spread=0.6, n_features=4)
    early = np.flatnonzero(np.isin(y[:300], positions))
    state = fit(X[early], np.searchsorted(positions, y[early]), gamma=0.1, **SMALL)
    state = sgd.add_classes(state, positions, n_classes)
    assert accuracy(stream(X[300:], y[300:], 100, state, gamma=0.1), X, y) > 0.95


def test_a_reservoir_stands_for_the_weight_of_all_past_rows():
    weights = np.random.default_rng(0).exponential(size=20_000)
    X, codes = np.arange(20_000.0)[:, None], np.zeros(20_000, np.int32)
    past = sgd.start(1, 2, 0).past_labeled
    for rows in np.split(np.arange(20_000), 40):
        batch = Rows(X, rows, codes[rows], weights[rows])
        past = update_reservoir(past, batch, None, 0, Purpose.LABELED_PRIORITIES)
    estimates = np.maximum(past.weights, past.threshold)
    early = past.vectors[:, 0] < 10_000
    assert len(estimates) == 2000
    assert estimates[early].sum() == pytest.approx(weights[:10_000].sum(), rel=0.1)
    assert estimates[~early].sum() == pytest.approx(weights[10_000:].sum(), rel=0.1)
