"""Input that would be misread without a word gets a message that names the cure."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, load_wine, make_moons
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skadanorm._data.overlap import FEWEST_ROWS, lie_apart
from skadanorm.model_selection import LabeledOnlyClassifier
from tests.learners import adanorm, blobs, spectral, task

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("hold", [np.array, pd.Series])
@pytest.mark.parametrize("blank", ["", " ", "nan", "<NA>"])
@pytest.mark.parametrize(
    "make", [spectral, partial(LabeledOnlyClassifier, GaussianNB())]
)
def test_a_blank_label_marks_an_unlabeled_row(make, blank, hold):
    X, codes = blobs()
    clean = np.array(["a", "b", None])[codes]
    y = hold([blank if label is None else label for label in clean])
    model, expected = make().fit(X, y), make().fit(X, clean)
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
    assert model.score(X, y) == expected.score(X, clean)
    for classes in np.unique(y), ["a", "b"]:
        assert make().partial_fit(X, y, classes).classes_.tolist() == ["a", "b"]
    assert blank in make().set_params(unlabeled=None).fit(X, y).classes_


def test_blank_labels_mix_with_missing_ones_but_not_with_minus_one():
    X, codes = blobs()
    y = np.array(["a", "b", ""], object)[codes]
    y[:3] = None
    assert spectral().fit(X, y).classes_.tolist() == ["a", "b"]
    y[:3] = "-1"
    with pytest.raises(ValueError, match="ambiguous"):
        spectral().fit(X, y)


@pytest.mark.parametrize(
    ("make", "blank"), [(adanorm, ""), (adanorm, "nan"), (spectral, "None")]
)
def test_a_label_that_may_be_a_missing_one_is_a_class_with_a_warning(make, blank):
    X, codes = blobs()
    y = np.array(["a", "b", blank])[codes]
    cause = f"label '{blank}', which is what a missing label becomes"
    with pytest.warns(UserWarning, match=cause):
        assert blank in make().fit(X, y).classes_
    with pytest.warns(UserWarning, match=cause):
        make().partial_fit(X, y, classes=np.unique(y))
    if make is not adanorm:
        assert blank in make(unlabeled=None).fit(X, y).classes_
        assert make(unlabeled=blank).fit(X, y).classes_.tolist() == ["a", "b"]


TAGS = [["a"], ["a", "b"], ["c"]] * 20
ONE_HOT = np.eye(3)[blobs()[1]]
SEVERAL = {
    "array": ONE_HOT,
    "frame": pd.DataFrame(ONE_HOT),
    "sparse": sp.csr_array(ONE_HOT),
    "lists": TAGS,
    "sets": list(map(set, TAGS)),
    "pandas tuples": pd.Series(map(tuple, TAGS)),
    "polars lists": pl.Series(TAGS),
}


@pytest.mark.parametrize("make", [adanorm, spectral])
@pytest.mark.parametrize("y", SEVERAL.values(), ids=SEVERAL)
def test_several_labels_a_row_name_the_wrapper(make, y):
    with pytest.raises(ValueError, match=r"needs one label.*OneVsRestClassifier"):
        make().fit(blobs()[0], y)


def test_class_prior_may_name_a_class_that_is_yet_to_come():
    X, y = blobs()
    early = X[y < 2], y[y < 2], [0, 1]
    model = spectral(class_prior={2: 0.5, 1: 0.125, 0: 0.375}).partial_fit(*early)
    of_two = spectral(class_prior=[0.75, 0.25]).partial_fit(*early)
    assert_array_equal(model.predict_proba(X), of_two.predict_proba(X))
    of_two.set_params(class_prior=[0.375, 0.125, 0.5])
    for each in model, of_two:
        each.partial_fit(X[y == 2], y[y == 2], [0, 1, 2])
    assert_array_equal(model.predict_proba(X), of_two.predict_proba(X))
    with pytest.raises(ValueError, match="must sum to 1"):
        spectral(class_prior={0: 0.5, 1: 0.5, 2: 0.5}).partial_fit(*early)


@pytest.mark.parametrize("ensemble", [True, False])
@pytest.mark.parametrize(
    "model",
    [spectral(), make_pipeline(StandardScaler(), LabeledOnlyClassifier(adanorm()))],
    ids=["s3vm", "wrapper"],
)
def test_a_calibrator_that_takes_the_marker_for_a_class_is_noticed(model, ensemble):
    X, y = task(spectral, n_classes=2)
    calibrated = CalibratedClassifierCV(model, cv=2, ensemble=ensemble)
    with pytest.warns(UserWarning, match="takes the marker of unlabeled rows"):
        calibrated.fit(X, y)
    assert calibrated.fit(X[y >= 0], y[y >= 0]).score(X[y >= 0], y[y >= 0]) > 0.9


def test_a_pipeline_that_passes_unlabeled_rows_by_is_noticed():
    X, y = make_moons(300, noise=0.08, random_state=0)
    pipeline = make_pipeline(StandardScaler(), spectral())
    with config_context(enable_metadata_routing=True):
        with pytest.warns(UserWarning, match=r"lie apart.*transform_input"):
            pipeline.fit(X[:20], y[:20], X_unlabeled=X[20:])
        pipeline.set_params(transform_input=["X_unlabeled"])
        pipeline.fit(X[:20], y[:20], X_unlabeled=X[20:])


@pytest.mark.parametrize("load", [load_digits, load_wine])
@pytest.mark.parametrize("size", [2, 5, 30])
def test_rows_lie_apart_only_if_they_are_transformed_apart(load, size):
    X = load().data
    for seed in range(5):
        few, rest = np.split(np.random.default_rng(seed).permutation(X)[:170], [size])
        scaled = StandardScaler().fit(X).transform(few)
        for hold in np.asarray, sp.csr_matrix, lambda rows: rows + 1e9:
            assert not lie_apart(hold(few), hold(rest), by_direction=False)
            if size >= FEWEST_ROWS:
                assert lie_apart(hold(scaled), hold(rest), by_direction=False)
        assert not lie_apart(few / 100, rest, by_direction=True)


def test_copies_and_gaps_do_not_set_rows_apart():
    rows = np.random.default_rng(0).normal(size=(60, 3))
    rows[::7, 1] = np.nan
    assert not lie_apart(rows[:20], rows[20:].repeat(5, axis=0), by_direction=False)
    assert lie_apart(rows[:20] + 9, rows[20:].repeat(5, axis=0), by_direction=False)
