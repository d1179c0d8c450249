"""Models of every released format load, predict as they did, and train on."""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from skadanorm._base.persistence import FORMAT_VERSION

FILES = sorted(Path(__file__).parent.glob("format*/*.pkl"))


def test_every_format_has_models():
    expected = {f"format{version + 1}" for version in range(FORMAT_VERSION)}
    assert {path.parent.name for path in FILES} == expected


@pytest.mark.parametrize(
    "path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_stored_model_predicts_and_trains_on(path):
    case = pickle.loads(path.read_bytes())
    model, X, y = pickle.loads(case["model"]), case["X"], case["y"]
    # A sketch that was stored unsolved is solved by this release, which may do better.
    tolerance = 0.1 if path.stem == "spectral_stream" else 1e-6
    assert_allclose(model.predict_proba(X), case["probabilities"], atol=tolerance)

    # Two classes trade places, so only learning can make the model right again.
    swapped = (3 - y) % 3
    assert model.score(X, swapped) < 0.4
    for _ in range(20):
        model.partial_fit(X, swapped)
    assert model.score(X, swapped) > 0.9
