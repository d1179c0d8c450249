import os
import pickle
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

from skadanorm import AdaNormLogisticClassifier, BudgetedS3VMClassifier, distributed
from skadanorm.model_selection import SemiSupervisedSplit, mask_labels

# One worker of the test run starts the cluster.
pytestmark = pytest.mark.xdist_group("dask")

X, Y = load_digits(return_X_y=True)
X_TEST, Y_TEST, X, Y = (
    X[::3],
    Y[::3],
    np.delete(X, np.s_[::3], 0),
    np.delete(Y, np.s_[::3]),
)
FEW = mask_labels(Y, 150, random_state=0)


def adanorm(**params):
    return AdaNormLogisticClassifier(random_state=0, **params)


def s3vm(**params):
    return BudgetedS3VMClassifier(budget_unlabeled=250, random_state=0, **params)


both = pytest.mark.parametrize(("make", "y"), [(adanorm, Y), (s3vm, FEW)])


def chunked(*arrays, chunks=300):
    return [da.from_array(array, chunks=(chunks, *array.shape[1:])) for array in arrays]


@both
def test_uneven_empty_and_one_class_partitions_match_one_machine(make, y, client):
    order = np.lexsort((Y, y < 0))  # labels first, so the last partitions have none
    parts = chunked(X[order], y[order], chunks=(7, 0, 1, 110, 600, 0, len(y) - 718))
    estimator = make()
    model = distributed.fit(estimator, *parts, client=client)
    assert not hasattr(estimator, "classes_")
    assert model.score(X_TEST, Y_TEST) > make().fit(X, y).score(X_TEST, Y_TEST) - 0.015
    assert model.partial_fit(X[:50], Y[:50]).score(X_TEST, Y_TEST) > 0.9


class DiesOnce:
    """Kills the worker that first reads partition 2."""

    def __init__(self, flag):
        self.flag = flag

    def __call__(self, block, block_id=None):
        if block_id[0] == 2 and not Path(self.flag).exists():
            Path(self.flag).touch()
            os._exit(1)
        return block


@both
def test_a_killed_worker_changes_nothing(make, y, client, tmp_path):
    estimator = make(**({"max_iter": 5, "tol": None} if make is adanorm else {}))
    features, labels = chunked(X, y)
    expected = distributed.fit(estimator, features, labels, client=client)
    fragile = features.map_blocks(DiesOnce(tmp_path / "died"), meta=X[:0])
    model = distributed.fit(estimator, fragile, labels, client=client)
    assert (tmp_path / "died").exists()
    assert_array_equal(model.decision_function(X), expected.decision_function(X))
    client.wait_for_workers(2, timeout=60)


def test_grid_search_on_joblib_s_dask_backend(client):
    search = GridSearchCV(s3vm(), {"C_graph": [0, "auto"]}, cv=SemiSupervisedSplit(2))
    expected = search.fit(X, FEW).cv_results_["mean_test_score"]
    with client.as_current(), joblib.parallel_config("dask", client=client):
        found = search.set_params(n_jobs=2).fit(X, FEW).cv_results_["mean_test_score"]
    assert_allclose(found, expected, atol=0.02)


@both
def test_dask_ml_incremental(make, y):
    from dask_ml.wrappers import Incremental

    features, labels = chunked(X, y)
    model = Incremental(make(), shuffle_blocks=False)
    model.fit(features, labels, classes=np.arange(10))
    expected = make()
    for start in range(0, len(y), 300):
        expected.partial_fit(X[start : start + 300], y[start : start + 300], range(10))
    assert_array_equal(model.predict(features).compute(), expected.predict(X))


@both
@pytest.mark.parametrize("form", ["other chunks", "sparse", "unknown chunks", "frame"])
def test_every_form_gives_one_model_on_the_local_scheduler(make, y, form):
    features, labels = chunked(X, y)
    expected = distributed.fit(make(), features, labels).decision_function(X)
    shown = X
    if form == "other chunks":
        features, labels = features.rechunk((300, 10)), labels.rechunk(211)
    elif form == "sparse":
        features = features.map_blocks(sp.csr_matrix)
    elif form == "unknown chunks":
        features = features[labels > -2]
    else:
        shown = pd.DataFrame(X).add_prefix("pixel")
        features = dd.from_pandas(shown, chunksize=300)
        labels = dd.from_pandas(
            pd.Series(y).where(y >= 0).astype("Int64"), npartitions=3
        )
    model = distributed.fit(make(), features, labels)
    assert model.classes_.tolist() == list(range(10))
    assert hasattr(model, "feature_names_in_") == (form == "frame")
    assert_allclose(model.decision_function(shown), expected, rtol=1e-4, atol=1e-4)


def test_csv_with_blank_labels(tmp_path):
    names = np.where(FEW < 0, None, np.where(Y < 5, "low", "high"))
    frame = pd.DataFrame(X).add_prefix("pixel").assign(label=names)
    frame.sort_values("label").to_csv(tmp_path / "rows.csv", index=False)
    table = dd.read_csv(tmp_path / "rows.csv", blocksize=80_000)
    model = distributed.fit(s3vm(), table.drop(columns="label"), table["label"])
    assert model.classes_.tolist() == ["high", "low"]
    assert (
        model.score(frame.drop(columns="label"), np.where(Y < 5, "low", "high")) > 0.9
    )
    with pytest.raises(ValueError, match=f"{len(Y) - 150} missing labels"):
        distributed.fit(adanorm(), table.drop(columns="label"), table["label"])


@both
def test_rows_of_zero_weight_do_not_count(make, y):
    wrong = np.where(y < 0, y, (y + 1) % 10)
    weights = np.repeat([1.0, 0.0], len(y))
    *parts, weights = chunked(np.tile(X, (2, 1)), np.append(y, wrong), weights)
    model = distributed.fit(make(), *parts, sample_weight=weights)
    assert model.score(X_TEST, Y_TEST) > 0.9


@both
def test_only_model_sized_results_leave_a_partition(make, y):
    def largest_result(n_copies):
        noise = np.random.default_rng(0).normal(size=(n_copies * len(X), 64))
        tall = np.tile(X, (n_copies, 1)) + noise
        parts = chunked(tall, np.tile(y, n_copies), chunks=len(tall) // 2)
        sizes = []

        def record(key, result, *_):
            if str(key).startswith("call-"):
                sizes.append(len(pickle.dumps(result)))

        estimator = make(**({"budget_labeled": 20} if make is s3vm else {}))
        with dask.callbacks.Callback(posttask=record):
            distributed.fit(estimator, *parts)
        return max(sizes)

    # AdaNorm's largest is its sample, which has the rows of about seven copies.
    least = 7 if make is s3vm else 40
    assert (
        largest_result(least + 13)
        < 1.1 * largest_result(least)
        < least * X.nbytes / 2 / 5
    )


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (adanorm(refine_margin=True), "refine_margin"),
        (adanorm(half_life=10), "half_life"),
        (s3vm(solver="sgd"), "solver"),
        (s3vm(budget_labeled=None), "budget_labeled"),
        (s3vm(C=-1), "C must"),
        (LinearSVC(), "LinearSVC"),
    ],
)
def test_what_cannot_be_distributed_is_refused_by_name(estimator, name):
    with pytest.raises((ValueError, TypeError), match=name):
        distributed.fit(estimator, *chunked(X, Y))


@both
def test_bad_data_names_its_cause(make, y):
    features, labels = chunked(X, y)
    for error, cause, arguments in [
        (TypeError, "Dask array", (X, labels)),
        (ValueError, "inconsistent numbers", (features, labels[1:])),
        (ValueError, "2 dimensions", (features[:, 0], labels)),
        (ValueError, "infinity", (features + np.inf, labels)),
        (ValueError, "one class", (features, labels * 0)),
        (ValueError, "continuous", (features, labels + 0.5)),
    ]:
        with pytest.raises(error, match=cause):
            distributed.fit(make(), *arguments)
    with pytest.raises(ValueError, match="sample_weight"):
        distributed.fit(make(), features, labels, sample_weight=labels * 0 - 1)


def test_the_package_imports_without_its_extras():
    code = (
        "import sys; sys.modules.update(dask=None, distributed=None, matplotlib=None);"
        "import skadanorm.distributed, skadanorm.plotting"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@both
@pytest.mark.parametrize("on_cluster", [False, True])
def test_labels_stay_with_their_rows_through_a_shuffle(make, y, on_cluster, client):
    keys = np.random.default_rng(0).integers(20, size=len(y))
    frame = pd.DataFrame(X).add_prefix("pixel").assign(label=y, key=keys)
    table = dd.from_pandas(frame, npartitions=8).shuffle("key", npartitions=3)
    estimator = make(**({"max_iter": 10, "tol": None} if make is adanorm else {}))
    columns = frame.columns[:64]
    with dask.config.set(num_workers=4):
        model = distributed.fit(
            estimator,
            table[list(columns)],
            table["label"],
            client=client if on_cluster else None,
        )
    assert model.score(frame[columns], Y) > 0.9


def test_columns_are_read_by_name_in_every_partition():
    frame = pd.DataFrame(X).add_prefix("pixel")
    table = dd.from_map(
        lambda step: frame.iloc[:, ::step], [1, -1], enforce_metadata=False
    )
    model = distributed.fit(s3vm(), table, *chunked(np.tile(FEW, 2)))
    expected = distributed.fit(
        s3vm(), *chunked(np.tile(X, (2, 1)), np.tile(FEW, 2), chunks=len(X))
    )
    assert_allclose(model.decision_function(frame), expected.decision_function(X))


def test_missing_cells_reach_a_metric_that_takes_them():
    hidden = np.random.default_rng(0).random(X.shape) < 0.03
    frame = pd.DataFrame(X).add_prefix("pixel").astype("Int64").mask(hidden)
    table, (labels,) = dd.from_pandas(frame, npartitions=3), chunked(FEW)
    assert distributed.fit(s3vm(), table, labels).score(frame, Y) > 0.9
    with pytest.raises(ValueError, match="NaN"):
        distributed.fit(s3vm(metric="euclidean"), table, labels)


@pytest.mark.parametrize("kind", ["M8[ms]", "M8[ns]", object])
def test_dates_are_read_as_in_memory(kind):
    rng = np.random.default_rng(0)
    days = rng.integers(18000, 19000, 80)
    frame = pd.DataFrame({"noise": rng.normal(size=80), "when": days.astype("M8[D]")})
    y = pd.Series(days > 18500)
    with dask.config.set({"dataframe.convert-string": False}):
        parts = dd.from_pandas(frame.astype({"when": kind}), 2), dd.from_pandas(y, 2)
        for estimator in adanorm(standardize=True), s3vm(metric="learned"):
            model = distributed.fit(estimator, *parts)
            assert model.score(frame, y) > 0.9
            with pytest.raises(ValueError, match="numbers in column 'when'"):
                model.predict(frame.assign(when=days))


def test_nan_on_a_worker_names_the_cure():
    rows = np.where(np.arange(64) == 9, np.nan, X[:60])
    with pytest.raises(ValueError, match=r'column 9\..*metric="learned"'):
        distributed.fit(s3vm(metric="euclidean"), *chunked(rows, Y[:60]))


@pytest.mark.filterwarnings("error::UserWarning")
def test_booleans_that_dask_has_made_strings_are_not_taken_for_strings():
    labels = pd.Series([True, False, None] * 20, dtype=object)
    y, (rows,) = dd.from_pandas(labels, 2), chunked(X[:60])
    with pytest.raises(ValueError, match="strings 'False' and 'True'"):
        distributed.fit(s3vm(), rows, y)
    with pytest.warns(UserWarning, match="strings 'False' and 'True'"):
        distributed.fit(adanorm(), rows[:40], y.dropna())
    assert distributed.fit(s3vm(), rows, y == "True").classes_.dtype == bool
    as_text = distributed.fit(s3vm(), rows, y.astype("category"))
    assert as_text.classes_.tolist() == ["False", "True"]
