import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from skadanorm._s3vm.gp.predictive import Targets
from skadanorm._s3vm.metric.origin import deal
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.sketch.prototypes import Rows
from skadanorm._s3vm.svm import admm, machine
from tests.s3vm import reference
from tests.s3vm.data import blobs, digits, keep_labels, points, small


@pytest.fixture
def exact(monkeypatch):
    monkeypatch.setattr(admm, "TOLERANCES", np.array([1e-6, 1e-6]))


@pytest.mark.parametrize("n_steps", [1, 2, admm.REBALANCE_EVERY])
def test_each_iteration_matches_the_reference(n_steps, exact):
    rng = np.random.default_rng(0)
    design, linear = rng.normal(size=(40, 6)), rng.normal(size=(6, 2))
    signs, costs = rng.choice([-1.0, 1.0], (40, 2)), rng.uniform(0.5, 2, 40)
    places = slice(0, 25), slice(25, 40)
    rows = admm.Design(lambda: ((at, design[at]) for at in places), costs[:, None])
    found = admm.solve_hinge(rows, np.eye(6), linear, signs, abs(signs), n_steps).coef
    for column in range(2):
        expected = reference.admm(
            design,
            np.eye(6),
            linear[:, column],
            signs[:, column],
            costs,
            admm.START_PENALTY,
            admm.RELAXATION,
            n_steps,
        )
        assert_allclose(found[:, column], expected)


@pytest.mark.parametrize("C", [0.3, 10.0, 100.0])
def test_without_the_graph_it_is_svc(C, exact):
    X, y = make_moons(90, noise=0.3, random_state=0)
    weights = np.random.default_rng(0).uniform(0.5, 2, 90)
    shared = {"C": C, "gamma": 2.0, "class_weight": {0: 2.0}}
    model = small(C_graph=0, max_iter=20_000, **shared).fit(X, y, weights)
    svc = SVC(tol=1e-8, **shared).fit(X, y, weights)
    assert_allclose(model.decision_function(X), svc.decision_function(X), atol=0.01)
    assert len(model.support_vectors_) == len(svc.support_)


def test_the_default_tolerance_is_close_to_one_against_rest_svc():
    X, y = blobs(90, spread=2.5)
    model = small(C=3.0, gamma="scale").fit(X, y)
    peer = OneVsRestClassifier(SVC(C=3.0)).fit(X, y)
    assert model.gamma_ == pytest.approx(1 / (X.shape[1] * X.var()))
    assert np.abs(model.decision_function(X) - peer.decision_function(X)).mean() < 0.03


def test_a_rounded_hinge_leaves_no_gradient(exact):
    rng = np.random.default_rng(0)
    design, costs = rng.normal(size=(40, 6)), rng.uniform(0.5, 2, (40, 1))
    signs = np.sign(design[:, :1] + rng.normal(size=(40, 1)))
    rows = admm.Design(lambda: iter([(slice(40), design)]), costs, rounding=2)
    coef = admm.solve_hinge(rows, np.eye(6), 0, signs, abs(signs), 2000).coef
    slopes = np.clip((1 - signs * (design @ coef)) / 2, 0, 1)
    assert_allclose(coef, design.T @ (costs * signs * slopes), atol=1e-3)


def test_held_out_scores_are_those_of_svms_trained_without_the_fold(exact):
    X, y = make_moons(40, noise=0.3, random_state=0)
    rows = Rows(X, np.arange(40), y.astype(np.int32), np.full(40, 2.0))
    svm = machine.SVM((X[:0], X), Metric(), 1.5, rows, np.ones(40), 2, 1.0, 20_000)
    multipliers = np.array([1.0, 4.0])
    tested, scores = svm.held_out_scores(multipliers)
    assert tested.tolist() == list(range(40))
    for multiplier, found in zip(multipliers, scores, strict=True):
        for fold in deal(rows.codes, 5) == np.arange(5)[:, np.newaxis]:
            svc = SVC(C=2 * multiplier, gamma=1.5, tol=1e-8).fit(X[~fold], y[~fold])
            assert_allclose(found[fold, 0], svc.decision_function(X[fold]), atol=0.01)


def test_every_label_enters_the_loss_past_the_budget(exact):
    X, y = make_moons(300, noise=0.3, random_state=0)
    model = small(budget_labeled=10, C=1.0, gamma=1.0, max_iter=20_000).fit(X, y)
    vectors = model.support_vectors_
    # The exact SVM of all rows, in the span of the support vectors.
    across = rbf_kernel(X, vectors, gamma=1.0)
    kernel = across @ np.linalg.solve(rbf_kernel(vectors, gamma=1.0), across.T)
    svc = SVC(kernel="precomputed", tol=1e-8).fit(kernel, y)
    assert len(vectors) == 10
    assert_allclose(
        model.decision_function(X), svc.decision_function(kernel), atol=0.01
    )


def test_recomputed_kernel_blocks_give_the_cached_result(monkeypatch):
    X, y = blobs(300, spread=2.5)
    cached = small(budget_labeled=20).fit(X, y)
    monkeypatch.setattr(machine, "CACHE_BYTES", 0)
    assert_allclose(small(budget_labeled=20).fit(X, y).dual_coef_, cached.dual_coef_)


def test_too_few_iterations_warn():
    X, y = blobs(200, spread=4)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert small(max_iter=1).fit(X, keep_labels(y, 30)).n_iter_ == 1


def test_support_vectors_do_not_depend_on_the_order_of_the_sketch():
    X, y = (part[:600] for part in digits())
    by_angle = small(metric="cosine", budget_labeled=1000).fit(X, y == 3)
    plain = small(budget_labeled=1000).fit(normalize(X), y == 3)
    expected = plain.decision_function(normalize(X))
    assert_allclose(by_angle.decision_function(X), expected, atol=1e-3)


def test_it_follows_given_probabilities_without_any_label():
    X = np.random.default_rng(0).normal(size=(200, 2))
    no_rows = Rows(X, np.arange(0), np.zeros(0, np.int32), np.zeros(0))
    svm = machine.SVM((X, X[:0]), Metric(), 0.5, no_rows, np.zeros(0), 2, 1.0, None)
    logits = np.outer(X[:, 0], [-0.5, 0.5])
    model = svm.following(Targets(points(X), logits, 1e-3, np.ones(200)))
    found = np.exp(model.calibration.log_probabilities(model.scores(X, None)))
    assert_allclose(found[:, 1], expit(X[:, 0]), atol=0.02)
