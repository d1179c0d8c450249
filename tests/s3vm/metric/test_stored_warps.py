"""Format 2 had two kinds of warp, and its sketches are in their coordinates."""

import pickle
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.metric.warp import warp_of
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
    assert_array_equal(model._model.metric.warp(X), model._expansion().metric.warp(X))


def test_their_columns_stay_centred_whatever_follows():
    columns = stored("learned")[0]._model.columns
    zeros = np.zeros((10_000, 4))
    assert warp_of(columns + Quantiles.of(zeros, np.ones(10_000)))(zeros).all()


def test_a_sparse_sketch_moves_to_a_warp_of_quantiles_and_keeps_what_it_learned():
    model, _, X, y = stored("learned_sparse")
    model.partial_fit(X[:1], [-1])
    assert model.score(X, y) > 0.9
