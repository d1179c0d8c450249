"""Reading Dask collections: every row meets its own label and weight."""

import operator

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from skadanorm import AdaNormLogisticClassifier, distributed
from skadanorm._distributed.blocks import DaskPartitions, read_blocks

pytestmark = pytest.mark.xdist_group("dask")

IDS = np.arange(600)
FRAME = pd.DataFrame(
    {
        "id": IDS,
        "signal": IDS % 3 - 1.0,
        "label": IDS % 3,
        "weight": IDS + 1.0,
        "key": np.random.default_rng(0).integers(150, size=600),
    }
)


def partitions(X, y, sample_weight=None, client=None, **options):
    estimator = AdaNormLogisticClassifier(**options)
    estimator.n_features_in_, estimator.classes_ = X.shape[1], np.arange(3)
    return DaskPartitions(estimator, *read_blocks(X, y, sample_weight, client))


def gather(parts):
    """Return the features, codes and weights as the mappers see them."""

    def pack(index, X, codes, weights):
        return [(X.toarray() if sp.issparse(X) else X, codes, weights)]

    return map(np.concatenate, zip(*parts.map_reduce(pack, operator.add), strict=True))


def assert_paired(parts):
    X, codes, weights = gather(parts)
    assert_array_equal(np.sort(X[:, 0]), IDS)
    assert_array_equal(codes, X[:, 0] % 3)
    assert_array_equal(weights, X[:, 0] + 1)


def shuffled(how, n_partitions=4):
    table = dd.from_pandas(FRAME, npartitions=n_partitions)
    if how == "merge":
        keys = dd.from_pandas(pd.DataFrame({"key": range(150)}), npartitions=3)
        return table.merge(keys, on="key", broadcast=False)
    return getattr(table, how)("key")


def columns(table, form):
    X, y, weights = table[["id", "signal"]], table["label"], table["weight"]
    if form == "one array":
        whole = table.to_dask_array(lengths=True)
        return whole[:, :2], whole[:, 2], whole[:, 3]
    if form == "unknown lengths":
        return X.values, y.values, weights.values
    if form != "frames":
        y, weights = y.to_dask_array(lengths=True), weights.to_dask_array(lengths=True)
    return X.to_dask_array(lengths=True) if form == "arrays" else X, y, weights


@pytest.mark.parametrize(
    ("how", "form"),
    [
        ("sort_values", "arrays"),
        ("merge", "arrays"),
        ("set_index", "unknown lengths"),
        ("sort_values", "frame and arrays"),
        ("sort_values", "one array"),
        ("merge", "frames"),
    ],
)
def test_rows_keep_their_labels_through_a_shuffle_on_disk(how, form):
    with dask.config.set({"num_workers": 4, "dataframe.shuffle.method": "disk"}):
        parts = partitions(*columns(shuffled(how), form))
        assert_paired(parts)
        assert_paired(parts)  # a solver may pass over the rows again


@pytest.mark.parametrize(("how", "method"), [("merge", "p2p"), ("shuffle", "tasks")])
def test_rows_keep_their_labels_through_a_shuffle_on_a_cluster(how, method, client):
    with dask.config.set({"dataframe.shuffle.method": method, "scheduler": client}):
        assert_paired(partitions(*columns(shuffled(how), "arrays"), client))


def test_a_model_of_sorted_arrays_is_right():
    table = shuffled("sort_values")
    X, y = table[["signal"]], table["label"]
    with dask.config.set(num_workers=4):
        arrays = X.to_dask_array(lengths=True), y.to_dask_array(lengths=True)
        model = distributed.fit(AdaNormLogisticClassifier(random_state=0), *arrays)
    assert model.score(FRAME[["signal"]].to_numpy(), FRAME["label"]) == 1


@pytest.mark.parametrize("method", ["disk", "tasks"])
def test_shuffles_of_different_partitions_are_refused(method):
    """Dask does this by itself to Parquet files, by the columns that are read."""
    with dask.config.set({"dataframe.shuffle.method": method}):
        X, y = shuffled("merge", 6)[["id"]].values, shuffled("merge", 3)["label"].values
    with pytest.raises(ValueError, match=r"X and y .* paired wrongly.* persist"):
        partitions(X, y)


@pytest.mark.parametrize("container", [sp.csr_array, sp.csr_matrix])
def test_sparse_blocks_may_be_cut_by_column(container):
    X, y, weights = (
        da.from_array(FRAME[names].to_numpy(), chunks=200)
        for names in (["id", "signal"], "label", "weight")
    )
    assert_paired(partitions(X.rechunk((250, 1)).map_blocks(container), y, weights))


def test_missing_cells_pass_only_if_allowed():
    frame = FRAME.assign(signal=FRAME["label"].astype("Int64").where(IDS % 7 > 0))
    X, y, _ = columns(dd.from_pandas(frame, npartitions=3), "frames")
    found, *_ = gather(partitions(X, y))
    assert_array_equal(np.isnan(found[:, 1]), IDS % 7 == 0)
    with pytest.raises(ValueError, match="NaN"):
        gather(partitions(X, y, standardize=False))
