"""Format 2 had two kinds of warp, and its sketches are in their coordinates."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.metric.warp import columns_from_record, warp_of
from tests.stored.raw import read_raw

FOLDER = Path(__file__).parents[2] / "stored" / "format2"


def stored(name):
    case = pickle.loads((FOLDER / f"{name}.pkl").read_bytes())
    return pickle.loads(case["model"]), read_raw(case["model"]), case["X"], case["y"]


def test_quantiles_give_the_warp_that_was_stored_with_them():
    model, raw, X, _ = stored("learned")
    metric = raw["predictor"]["metric"]
    assert_array_equal(model.warp_knots_, metric["warp"]["knots"])
    assert_array_equal(model.warp_coordinates_, metric["warp"]["coordinates"])
    assert_array_equal(model.components_, metric["components"])
    warp = warp_of(columns_from_record(raw["resume"]["columns"]))
    assert_array_equal(warp(X), Metric.from_record(metric).coordinates(X))


def test_their_columns_stay_centred_whatever_follows():
    columns = columns_from_record(stored("learned")[1]["resume"]["columns"])
    zeros = np.zeros((10_000, 4))
    assert warp_of(columns + Quantiles.of(zeros, np.ones(10_000)))(zeros).all()


def test_a_sparse_stream_goes_on_dividing_by_magnitudes():
    model, raw, X, y = stored("learned_sparse")
    X = sp.csr_matrix(1.2 * X)
    model = pickle.loads(pickle.dumps(model.partial_fit(X, y)))
    largest = np.maximum(raw["resume"]["columns"]["largest"], abs(X).toarray().max(0))
    assert_array_equal(model.warp_knots_, np.outer(largest, [-1, 0, 1]))
    assert_allclose(model.warp_coordinates_[:4], [[-1, 0, 1]] * 4)
    assert model.score(X, y) == pytest.approx(1, abs=0.1)
