"""Users' rows as a metric sees them, without a transformed copy of them all."""

from dataclasses import replace

import numpy as np

from skadanorm._base.typing import Array, Matrix
from skadanorm._data.row_order import content_keys, distinct_rows
from skadanorm._s3vm.metric.distances import BLOCK_ELEMENTS
from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.metric.warp import Columns, Magnitudes
from skadanorm._s3vm.sketch.prototypes import Rows


def weighted_rows(X: Matrix, codes: Array, weights: Array) -> Rows:
    """Return the rows of positive weight, in their order."""
    rows = Rows(X, np.arange(len(codes), dtype=np.int64), codes, weights)
    return rows if weights.all() else rows.take(weights > 0)


def summarize_columns(rows: Rows, past: Columns | None = None) -> Columns:
    """Return what the learned metric's warp needs to know, of past rows too."""
    weights = _of_every_row(rows, rows.weights)
    if isinstance(past, Magnitudes):
        return past.including(rows.X, weights)
    columns = Quantiles.of(rows.X, weights)
    return columns if past is None else past + columns


def in_metric(rows: Rows, metric: Metric) -> Rows:
    """Return the rows, to be read as the metric's coordinates."""
    if metric.name == "euclidean":
        return rows
    return replace(rows, transform=metric.coordinates)


def distinct(rows: Rows) -> Rows:
    """Merge copies and order by content, which is that of the coordinates.

    The order, and so the model, then depends on no unit that the metric ignores.
    """
    if rows.transform is None:
        codes, weights = (_of_every_row(rows, v) for v in (rows.codes, rows.weights))
        return Rows.distinct_of(rows.X, codes, weights)
    size = BLOCK_ELEMENTS // max(rows.take(slice(1)).features().size, 64) + 1
    keys = np.empty((len(rows), 1))
    for start in range(0, len(rows), size):
        block = slice(start, start + size)
        keys[block, 0] = content_keys(rows.take(block).features())
    # Coordinates are bounded, so no cell drowns another: equal keys are equal rows.
    kept, weights = distinct_rows(keys, rows.codes, rows.weights)
    return replace(rows.take(kept), weights=weights)


def _of_every_row(rows: Rows, values: Array) -> Array:
    """Spread the values over all rows of X, with zeros for those left out."""
    if len(rows) == rows.X.shape[0] and (np.diff(rows.indices) > 0).all():
        return values
    spread = np.zeros(rows.X.shape[0], values.dtype)
    spread[rows.indices] = values
    return spread
