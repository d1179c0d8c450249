import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from skadanorm import BudgetedS3VMClassifier
from tests.s3vm.data import blobs, keep_labels


@pytest.mark.filterwarnings("ignore:class_prior=.estimate. needs")
@parametrize_with_checks(
    [
        BudgetedS3VMClassifier(),
        BudgetedS3VMClassifier(budget_labeled=8, C=5.0, gamma="scale"),
        BudgetedS3VMClassifier(metric="learned"),
        BudgetedS3VMClassifier(metric="cosine", class_prior="estimate"),
        BudgetedS3VMClassifier(solver="sgd"),
        BudgetedS3VMClassifier(solver="sgd", budget_labeled=20, max_iter=2000),
        BudgetedS3VMClassifier(
            solver="sgd", maintenance="removal", graph="complete", budget_labeled=50
        ),
    ]
)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("metric", "manhattan"),
        ("C", 0),
        ("C", "large"),
        ("C", float("nan")),
        ("C_graph", -1.0),
        ("gamma", 0.0),
        ("gamma", None),
        ("budget_labeled", 0),
        ("budget_labeled", 2.5),
        ("budget_unlabeled", -1),
        ("solver", "lbfgs"),
        ("maintenance", "merging"),
        ("graph", "full"),
        ("graph", "complete"),
        ("n_neighbors", 0),
        ("unlabeled", [-1]),
        ("max_iter", 0),
        ("class_weight", "even"),
        ("class_weight", {0: -1.0}),
        ("n_jobs", 0),
        ("random_state", "seed"),
        ("verbose", -1),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    X, y = blobs(30)
    with pytest.raises((ValueError, TypeError), match=name):
        BudgetedS3VMClassifier(**{name: value}).fit(X, keep_labels(y, 2))
