import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from skadanorm import BudgetedS3VMClassifier
from tests.onnx.runtime import assert_same


def learned():
    return BudgetedS3VMClassifier(metric="learned", random_state=0)


@pytest.mark.parametrize("width", [3, 40, 1500])
def test_linked_columns_beside_a_one_hot_block(width):
    rng = np.random.default_rng(0)
    X = np.eye(width)[rng.integers(width, size=100)]
    X[:, -3:] = rng.normal(50, size=(100, 3))
    model = learned().fit(X, X[:, -3:].sum(axis=1) > 150)
    assert model.components_[width - 1, width - 2] > 0
    X[rng.random(X.shape) < 0.02] = np.nan
    assert_same(model, np.vstack([X[:20], X[:20] + 0.4, np.zeros(width)]))


@pytest.mark.parametrize("name", ["learned", "learned_sparse"])
def test_the_warps_of_format_2(name):
    path = Path(__file__).parents[1] / "stored" / "format2" / f"{name}.pkl"
    case = pickle.loads(path.read_bytes())
    X = sp.csr_matrix(case["X"]).toarray()
    assert_same(pickle.loads(case["model"]), np.vstack([X, 3 * X + 1]))
