"""Models of every released format open, predict as they did, and train on."""

import pickle
from pathlib import Path
from types import SimpleNamespace

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils import estimator_html_repr

from skadanorm._base.storage import FORMAT_VERSION

from .raw import read_raw

FILES = sorted(Path(__file__).parent.glob("format*/*.pkl"))
POOLS = sorted(Path(__file__).parent.glob("format*/*.pool"))


def name_of(path):
    return f"{path.parent.name}-{path.stem}"


trainable = pytest.mark.parametrize(
    "case",
    [path for path in FILES if not path.stem.startswith("compact")],
    ids=name_of,
    indirect=True,
)


@pytest.fixture(params=FILES, ids=name_of)
def case(request):
    stored = pickle.loads(request.param.read_bytes())
    loaded = {"model": pickle.loads(stored["model"]), "raw": read_raw(stored["model"])}
    return SimpleNamespace(path=request.param, **stored | loaded)


def test_every_format_has_models():
    expected = {f"format{version + 1}" for version in range(FORMAT_VERSION)}
    assert {path.parent.name for path in FILES} == expected
    assert {path.parent.name for path in POOLS} == expected - {"format1"}


def test_it_predicts_the_same(case):
    assert case.path.parent.name == f"format{case.raw['_skadanorm_format']}"
    # A sketch that was stored unsolved is solved by this release, which may do better.
    tolerance = 0.1 if case.path.stem == "spectral_stream" else 1e-6
    assert_allclose(
        case.model.predict_proba(case.X), case.probabilities, atol=tolerance
    )
    assert_array_equal(case.model.predict(case.X), case.probabilities.argmax(axis=1))


def test_it_keeps_its_parameters_and_takes_the_defaults_of_newer_ones(case):
    parameters = case.model.get_params(deep=False)
    kept = {name: case.raw[name] for name in parameters.keys() & case.raw.keys()}
    if "estimator" in kept:
        kept["estimator"] = parameters["estimator"]
    assert parameters == type(case.model)(**kept).get_params(deep=False)


def test_it_prints_and_clones(case):
    copy = clone(case.model)
    assert repr(copy) == repr(case.model)
    assert type(copy).__name__ in estimator_html_repr(case.model)
    assert copy.fit(case.X, case.y).score(case.X, case.y) > 0.9


@trainable
def test_it_trains_on(case):
    # Two classes trade places, so only learning can make the model right again.
    swapped = (3 - case.y) % 3
    assert case.model.score(case.X, swapped) < 0.4
    for _ in range(20):
        case.model.partial_fit(case.X, swapped)
    assert case.model.score(case.X, swapped) > 0.9


@trainable
def test_it_can_be_stored_again(case):
    again = pickle.loads(pickle.dumps(case.model))
    for model in again, case.model:
        model.partial_fit(case.X, case.y)
    assert_array_equal(again.predict_proba(case.X), case.model.predict_proba(case.X))


@pytest.mark.parametrize("path", POOLS, ids=name_of)
def test_a_pool_keeps_its_answers_and_goes_on(path):
    case = pickle.loads(path.read_bytes())
    pool = pickle.loads(case["pool"])
    assert_array_equal(pool.y_, case["y_"])
    assert repr(pool) == case["text"]
    assert dict(pool.accuracy()) == pytest.approx(case["accuracy"])
    rows = pool.suggest(5)
    assert pool.add(rows, case["y"][rows]).estimator_.score(case["X"], case["y"]) > 0.9


@pytest.mark.parametrize(
    "path", [path for path in POOLS if path.parent.name >= "format4"], ids=name_of
)
def test_a_report_and_its_pool_label_new_rows_as_they_did(path):
    case = pickle.loads(path.read_bytes())
    pool = pickle.loads(case["pool"])
    assert pool.guesses_.tolist() == (case["guesses"] or [None] * len(case["y"]))
    for report in pickle.loads(case["report"]), pool.report():
        for name, values in report.apply(case["X"], case["guesses"], 0.7).items():
            assert_allclose(values, case["applied"][name], atol=1e-6)
