import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    PredefinedSplit,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from skadanorm.model_selection import (
    LabeledOnlyClassifier,
    SemiSupervisedSplit,
    labeled_scorer,
    mask_labels,
)

X, TRUTH = load_iris(return_X_y=True)
X = X[:, :2]  # hard enough for weights and folds to show in the scores
LABELED = np.arange(150) % 5 < 2
Y = np.where(LABELED, TRUTH, -1)
WEIGHTS = np.random.default_rng(0).exponential(size=150)
GROUPS = np.arange(150) // 5 % 6
NUMBERS = [None if label == -1 else label for label in Y.tolist()]
NAMES = [None if label is None else "abc"[label] for label in NUMBERS]

LABEL_COLUMNS = {
    "-1": Y,
    "NaN": np.array(NUMBERS, float),
    "list with None": NUMBERS,
    "strings and -1": [name or -1 for name in NAMES],
    "string array": np.array([name or "-1" for name in NAMES]),
    "object array": np.array([name or -1 for name in NAMES], object),
    "pandas Int64": pd.Series(NUMBERS, dtype="Int64", index=np.arange(150)[::-1]),
    "pandas string": pd.Series(NAMES, dtype="string"),
    "pandas category": pd.Series(NAMES, dtype="category"),
    "polars integer": pl.Series(NUMBERS),
    "polars string": pl.Series(NAMES),
}


@pytest.fixture(params=[False, True], ids=["no routing", "routing"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param


def weighted_bayes(routing):
    model = GaussianNB()
    if routing:
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
    return model


@pytest.mark.parametrize(
    ("cv", "plain"),
    [
        (3, StratifiedKFold(3)),
        (ShuffleSplit(2, train_size=0.5, test_size=0.2, random_state=0),) * 2,
        (LeaveOneOut(),) * 2,
    ],
)
def test_splits_are_those_of_the_labeled_rows_plus_the_unlabeled(cv, plain):
    rows, splitter = np.flatnonzero(LABELED), SemiSupervisedSplit(cv)
    expected = list(plain.split(X[rows], Y[rows]))
    assert splitter.get_n_splits(X, Y) == len(expected)
    for (train, test), (a, b) in zip(splitter.split(X, Y), expected, strict=True):
        assert_array_equal(test, rows[b])
        assert_array_equal(train, np.union1d(rows[a], np.flatnonzero(~LABELED)))


@pytest.mark.parametrize("names", [list("uvwxyz"), [-1, 0, 1, 2, 3, 4]])
def test_no_row_of_a_test_group_is_trained_on(names):
    groups = pd.Series(np.array(names)[GROUPS], index=np.arange(150)[::-1])
    splitter = SemiSupervisedSplit(LeaveOneGroupOut())
    splits = list(splitter.split(X, Y, groups))
    assert len(splits) == splitter.get_n_splits(X, Y, groups) == 6
    for group, (train, test) in enumerate(splits):
        assert_array_equal(train, np.flatnonzero(group != GROUPS))
        assert_array_equal(test, np.flatnonzero((group == GROUPS) & LABELED))


def test_unlabeled_rows_may_lack_a_group():
    groups = pl.Series(np.where(LABELED, GROUPS.astype(str), None).tolist())
    for train, _ in SemiSupervisedSplit(GroupKFold(3)).split(X, Y, groups):
        assert (~LABELED[train]).sum() == (~LABELED).sum()


def test_fixed_splits_index_all_the_rows():
    predefined = PredefinedSplit(np.arange(150) % 2)
    for cv in predefined, predefined.split():
        splitter = SemiSupervisedSplit(cv)
        assert splitter.get_n_splits() == 2
        for fold, (train, test) in enumerate(splitter.split(X, Y)):
            tested = LABELED & (np.arange(150) % 2 == fold)
            assert_array_equal(test, np.flatnonzero(tested))
            assert_array_equal(train, np.flatnonzero(~tested))


@pytest.mark.parametrize(
    ("cv", "arguments", "message"),
    [
        (3, (X, None), "requires y"),
        (3, (X, Y[1:]), "inconsistent"),
        (3, (X, np.full(150, -1)), "no labeled row"),
        (3, (X, Y, GROUPS[LABELED]), "groups has 60 entries"),
        (PredefinedSplit([0, 1] * 30), (X, Y), "test_fold has 60 entries"),
        ([([0, 1], [2, 3])], (X, Y), "holds no labeled row"),
        ("five", (X, Y), "cv"),
    ],
)
def test_the_splitter_names_what_is_wrong(cv, arguments, message):
    with pytest.raises(ValueError, match=message):
        list(SemiSupervisedSplit(cv).split(*arguments))


@pytest.mark.parametrize("column", LABEL_COLUMNS)
@pytest.mark.parametrize("scoring", [None, "f1_macro", labeled_scorer("neg_log_loss")])
def test_every_label_column_scores_as_the_labeled_rows_alone(column, scoring):
    frame = pl.DataFrame(X) if "polars" in column else pd.DataFrame(X)
    scores = cross_val_score(
        LabeledOnlyClassifier(GaussianNB()),
        frame,
        LABEL_COLUMNS[column],
        cv=SemiSupervisedSplit(3),
        scoring=scoring,
        error_score="raise",
    )
    expected = cross_val_score(
        GaussianNB(), X[LABELED], Y[LABELED], cv=3, scoring=scoring
    )
    assert_allclose(scores, expected)


def test_groups_and_weights_reach_their_consumers(routing):
    scorer, plain_scorer = labeled_scorer("accuracy"), get_scorer("accuracy")
    if routing:
        scorer.set_score_request(sample_weight=True)
        plain_scorer.set_score_request(sample_weight=True)

    def search(model, parameter, scorer, cv, rows):
        scoring = {"first": scorer, "second": scorer}
        found = GridSearchCV(
            model, {parameter: [1e-9, 1]}, scoring=scoring, cv=cv, refit=False
        ).fit(X[rows], Y[rows], groups=GROUPS[rows], sample_weight=WEIGHTS[rows])
        return found.cv_results_["mean_test_first"]

    model, cv = weighted_bayes(routing), GroupKFold(3)
    expected = search(model, "var_smoothing", plain_scorer, cv, LABELED)
    scores = search(
        LabeledOnlyClassifier(model),
        "estimator__var_smoothing",
        pickle.loads(pickle.dumps(scorer)),
        SemiSupervisedSplit(cv),
        slice(None),
    )
    assert_allclose(scores, expected)


@config_context(enable_metadata_routing=True)
def test_routing_follows_aliases_and_refuses_the_unrequested():
    model = GaussianNB().set_fit_request(sample_weight="trust")
    model.set_score_request(sample_weight="cost")
    cv = GroupKFold(3).set_split_request(groups="site")
    params = {"trust": WEIGHTS, "site": GROUPS}
    search = GridSearchCV(LabeledOnlyClassifier(model), {}, cv=SemiSupervisedSplit(cv))
    search.fit(X, Y, **params)
    params = {name: value[LABELED] for name, value in params.items()}
    plain = GridSearchCV(model, {}, cv=cv).fit(X[LABELED], Y[LABELED], **params)
    assert search.best_score_ == pytest.approx(plain.best_score_)
    score = search.best_estimator_.score(X, Y, cost=WEIGHTS)
    rows = X[LABELED], Y[LABELED], WEIGHTS[LABELED]
    assert score == pytest.approx(plain.best_estimator_.score(*rows))
    with pytest.raises(UnsetMetadataPassedError):
        undecided = GaussianNB().set_fit_request(sample_weight=None)
        LabeledOnlyClassifier(undecided).fit(X, Y, sample_weight=WEIGHTS)


def test_supervised_and_semi_supervised_models_share_a_grid(routing):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", LabelSpreading())])
    grid = [
        {"model__gamma": [1, 5]},
        {"model": [LabeledOnlyClassifier(LinearSVC())], "model__estimator__C": [1, 9]},
    ]
    search = GridSearchCV(pipeline, grid, cv=SemiSupervisedSplit(3)).fit(X, Y)
    assert search.cv_results_["mean_test_score"].min() > 0.6
    assert search.classes_.tolist() == [0, 1, 2]


@parametrize_with_checks(
    [LabeledOnlyClassifier(LogisticRegression()), LabeledOnlyClassifier(GaussianNB())]
)
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("container", [np.array, sp.coo_array, np.ndarray.tolist])
def test_the_wrapper_equals_a_fit_on_the_labeled_rows(container):
    model = LabeledOnlyClassifier(LogisticRegression(tol=1e-10))
    model.fit(container(X), Y, WEIGHTS.tolist())
    rows = X[LABELED], Y[LABELED], WEIGHTS[LABELED]
    plain = LogisticRegression(tol=1e-10).fit(*rows)
    for method in "predict", "predict_proba", "predict_log_proba", "decision_function":
        assert_allclose(getattr(model, method)(X), getattr(plain, method)(X), atol=1e-5)
    assert model.score(X, Y, WEIGHTS) == pytest.approx(plain.score(*rows))


def test_the_wrapper_has_only_the_methods_of_its_estimator():
    model = LabeledOnlyClassifier(LinearSVC())
    assert hasattr(model, "decision_function")
    for name in "predict_proba", "partial_fit", "n_features_in_", "classes_":
        assert not hasattr(model, name)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_and_text_reach_a_wrapped_pipeline(frame):
    texts, y = ["good", "so so", "bad", "good day"], [True, None, False, None]
    model = LabeledOnlyClassifier(make_pipeline(CountVectorizer(), LinearSVC()))
    model.fit(texts, y, linearsvc__sample_weight=[1, 2, 3, 4])
    assert model.estimator_[0].get_feature_names_out().tolist() == ["bad", "good"]
    assert model.classes_.dtype == bool

    by_name = FunctionTransformer(lambda rows: rows[["width"]])
    model = LabeledOnlyClassifier(make_pipeline(by_name, StandardScaler(), LinearSVC()))
    model.fit(frame({"text": texts, "width": [1.0, 9.0, 3.0, 9.0]}), y)
    assert model.estimator_[1].mean_ == 2
    if frame is pd.DataFrame:  # scikit-learn 1.6 finds no names in polars 2
        assert model.feature_names_in_.tolist() == ["text", "width"]


def test_markers():
    def classes(y, **marker):
        model = LabeledOnlyClassifier(GaussianNB(), **marker)
        return model.fit(X, y).classes_.tolist()

    signs = np.where(TRUTH == 0, -1, 1)
    with pytest.warns(UserWarning, match="two classes"):
        assert classes(signs) == [-1, 1]
    assert classes(np.where(LABELED, signs, np.nan)) == [-1, 1]
    assert classes(Y, unlabeled=None) == [-1, 0, 1, 2]
    assert classes(Y, unlabeled=2) == [-1, 0, 1]
    with pytest.raises(ValueError, match="ambiguous"):
        classes(np.where(LABELED, TRUTH - 1, np.nan))
    with pytest.raises(ValueError, match="no labeled row"):
        classes(np.full(150, -1))


def test_partial_fit_skips_unlabeled_rows_and_batches():
    model = LabeledOnlyClassifier(SGDClassifier(random_state=0))
    plain = SGDClassifier(random_state=0)
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, Y)
    model.partial_fit(X[~LABELED], Y[~LABELED], classes=np.unique(Y))
    with pytest.raises(NotFittedError, match="no labeled row"):
        model.predict(X)
    for rows in np.random.default_rng(0).permutation(150).reshape(5, 30):
        model.partial_fit(X[rows], Y[rows], sample_weight=WEIGHTS[rows])
        model = pickle.loads(pickle.dumps(model))
        rows = rows[LABELED[rows]]
        plain.partial_fit(X[rows], Y[rows], [0, 1, 2], WEIGHTS[rows])
    with pytest.raises(ValueError, match=r"not among the classes.*7"):
        model.partial_fit(X[:2], [0, 7])
    with pytest.raises(ValueError, match="not the same"):
        model.partial_fit(X[:2], [0, 1], classes=[0, 1])
    assert_array_equal(model.decision_function(X), plain.decision_function(X))


class Counter(ClassifierMixin, BaseEstimator):
    """Counts labels, and takes whichever classes it is given."""

    def partial_fit(self, X, y, classes):
        self.classes_, self.n_seen_ = classes, getattr(self, "n_seen_", 0) + len(y)
        return self


@pytest.mark.parametrize("y", [[1, -1], [-1, -1]])
def test_new_classes_reach_an_estimator_that_takes_them(y):
    model = LabeledOnlyClassifier(Counter()).partial_fit(X[:2], [0, 2], [0, 2])
    model.partial_fit(X[:2], y, classes=[-1, 0, 1, 2]).partial_fit(X[:1], [1])
    assert model.classes_.tolist() == model.estimator_.classes_.tolist() == [0, 1, 2]
    assert model.estimator_.n_seen_ == 3 + y.count(1)


@pytest.mark.parametrize("y", [[1, -1], [-1, -1]])
def test_new_classes_that_the_estimator_refuses_change_nothing(y):
    model = LabeledOnlyClassifier(GaussianNB()).partial_fit(X[:2], [0, 2], [0, 2])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="not the same"):
        model.partial_fit(X[:2], y, classes=[0, 1, 2])
    assert pickle.dumps(model) == before


def test_any_estimator_takes_new_classes_before_its_first_label():
    model = LabeledOnlyClassifier(GaussianNB()).partial_fit(X[:1], [-1], [0, 2])
    model.partial_fit(X[:1], [-1], [0, 1, 2]).partial_fit(X, Y)
    assert model.predict_proba(X).shape == (150, 3)


def test_pickles_name_no_private_module_and_refuse_a_newer_format():
    model = LabeledOnlyClassifier(GaussianNB()).fit(X, Y)
    for stored in model, labeled_scorer("f1", unlabeled=9), SemiSupervisedSplit(3):
        data = pickle.dumps(stored)
        assert not re.search(rb"skadanorm[.a-z_]*\._|_Labeled|_Scorer", data)
        assert repr(pickle.loads(data)) == repr(stored)
    state = {**model.__getstate__(), "_skadanorm_format": 99}
    with pytest.raises(ValueError, match="format 99"):
        model.__setstate__(state)


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "roc_auc_ovr"])
def test_the_scorer_skips_unlabeled_rows_and_their_weights(scoring):
    model = GaussianNB().fit(X, TRUTH)
    expected = get_scorer(scoring)(
        model, X[LABELED], Y[LABELED], sample_weight=WEIGHTS[LABELED]
    )
    for y in Y, NUMBERS:
        assert labeled_scorer(scoring)(model, X, y, sample_weight=WEIGHTS) == expected


def test_the_scorer_reads_the_marker_from_the_fitted_classes():
    count_rows = labeled_scorer(lambda estimator, X, y: len(X))
    assert count_rows(GaussianNB().fit(X, TRUTH), X[:3], [-1, 1, 1]) == 2
    assert count_rows(GaussianNB().fit(X, TRUTH - 1), X[:3], [-1, 1, 1]) == 3
    with pytest.raises(ValueError, match="no labeled row to score"):
        count_rows(GaussianNB().fit(X, TRUTH), X[:2], [-1, -1])
    with pytest.raises(TypeError, match="one labeled_scorer for each"):
        labeled_scorer(["accuracy", "f1"])


def test_masking_is_stratified_nested_and_keeps_rare_classes():
    y = np.repeat([0, 1, 2], [600, 399, 1])
    few, many = (mask_labels(y, n, random_state=0) for n in (11, 0.101))
    assert np.bincount(few + 1).tolist() == [989, 6, 4, 1]
    assert np.bincount(many + 1).tolist() == [899, 60, 40, 1]
    assert_array_equal(many[few != -1], y[few != -1])
    assert (few != mask_labels(y, 11, random_state=1)).any()
    assert_array_equal(mask_labels(y, 1.0), y)


@pytest.mark.parametrize(
    ("y", "unlabeled", "marker"),
    [
        (TRUTH.astype(np.uint8), "auto", "-1"),
        (TRUTH.astype(np.uint8), 999, "999"),
        (TRUTH == 0, "auto", "-1"),
        (np.array(list("abc"))[TRUTH], "auto", "-1"),
        (np.array(list("abc"))[TRUTH], None, "None"),
        (np.where(TRUTH == 0, -1, 1), "auto", "nan"),
        (TRUTH + 2**60, None, "nan"),
        (TRUTH, "unknown", "unknown"),
        (pd.Series(NAMES, dtype="string"), "auto", "None"),
        (pl.Series(TRUTH), "auto", "-1"),
    ],
)
def test_masked_labels_read_back(y, unlabeled, marker):
    masked = mask_labels(y, 30, unlabeled=unlabeled, random_state=0)
    kept = np.array([str(label) != marker for label in masked])
    assert kept.sum() == 30
    assert masked[kept].tolist() == np.asarray(y)[kept].tolist()
    model = LabeledOnlyClassifier(GaussianNB(), unlabeled=unlabeled).fit(X, masked)
    assert model.estimator_.class_count_.sum() == 30


@pytest.mark.parametrize("n_labeled", [2, 151, 0.0, 1.5, np.nan, True, "all"])
def test_masking_refuses_an_impossible_number(n_labeled):
    with pytest.raises((ValueError, TypeError), match="n_labeled"):
        mask_labels(TRUTH, n_labeled)


def test_masking_refuses_a_class_as_the_marker():
    with pytest.raises(ValueError, match="one of the classes"):
        mask_labels(TRUTH, 10, unlabeled=0)


# The pitfalls that the manual describes, and its ways round them.


def test_a_plain_scorer_counts_unlabeled_rows_as_errors():
    model, cv = LabelSpreading(), KFold(3, shuffle=True, random_state=0)
    assert cross_val_score(model, X, Y, cv=cv, scoring="accuracy").mean() < 0.4
    scoring = labeled_scorer("accuracy")
    assert cross_val_score(model, X, Y, cv=cv, scoring=scoring).mean() > 0.6


@pytest.mark.parametrize(
    "wrap", [OneVsRestClassifier, BaggingClassifier, CalibratedClassifierCV]
)
@pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:CalibratedClassifierCV takes the marker"
)
def test_meta_estimators_take_the_marker_for_a_class(wrap):
    inside = wrap(LabeledOnlyClassifier(GaussianNB()))
    assert inside.fit(X, Y).classes_.tolist() == [-1, 0, 1, 2]
    assert inside.predict_proba(X).shape == (150, 4)
    assert -1 in inside.predict(X) or wrap is CalibratedClassifierCV
    outside = LabeledOnlyClassifier(wrap(GaussianNB()))
    assert outside.fit(X, Y).classes_.tolist() == [0, 1, 2]


def test_a_frozen_model_is_calibrated_on_labeled_rows():
    frozen = FrozenEstimator(LabelSpreading().fit(X[::2], Y[::2]))
    model = LabeledOnlyClassifier(CalibratedClassifierCV(frozen)).fit(X[1::2], Y[1::2])
    assert model.predict_proba(X).shape == (150, 3)
    assert model.score(X, TRUTH) > 0.6


def test_cross_val_predict_refuses_the_splitter():
    with pytest.raises(ValueError, match="partitions"):
        cross_val_predict(LabelSpreading(), X, Y, cv=SemiSupervisedSplit(3))


def test_a_time_series_is_not_trained_on_unlabeled_rows_from_the_future():
    y = [0, -1, 1, -1, 0, -1, 1, -1, 0, -1, 1, -1]
    splits = SemiSupervisedSplit(TimeSeriesSplit(2)).split(np.zeros((12, 1)), y)
    assert [(train.tolist(), test.tolist()) for train, test in splits] == [
        ([0, 1, 2], [4, 6]),
        ([0, 1, 2, 3, 4, 5, 6], [8, 10]),
    ]
