"""The three ways to train."""

import numpy as np
import pytest

from skadanorm import distributed


def fit(model, X, y):
    return model.fit(X, y)


def stream(model, X, y):
    for batch in np.array_split(np.arange(len(y)), 20):
        model.partial_fit(X[batch], y[batch], classes=np.unique(y[y >= 0]))
    return model


def on_dask(model, X, y):
    da = pytest.importorskip("dask.array")
    size = len(y) // 8
    return distributed.fit(model, da.from_array(X, (size, -1)), da.from_array(y, size))


every_way = pytest.mark.parametrize("train", [fit, stream, on_dask])
