"""Users' rows as a metric sees them, without a transformed copy of them all."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix
from skadanorm._data.row_order import content_keys, distinct_rows
from skadanorm._s3vm.metric.distances import BLOCK_ELEMENTS
from skadanorm._s3vm.metric.origin import row_keys
from skadanorm._s3vm.metric.quantiles import Quantiles
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.sketch.prototypes import N_PROBES, Rows


def weighted_rows(X: Matrix, codes: Array, weights: Array) -> Rows:
    """Return the rows of positive weight, in their order."""
    rows = Rows(X, np.arange(len(codes), dtype=np.int64), codes, weights)
    return rows if weights.all() else rows.take(weights > 0)


def summarize_columns(rows: Rows) -> Quantiles:
    """Return what the learned metric's warp needs to know of these rows.

    Each distinct row counts once: a heavy one must not make all others look extreme.
    """
    filled, is_first = replace(rows, transform=_filled), np.zeros(rows.X.shape[0])
    origin_rows = filled.take(slice(N_PROBES)).features()
    keys = _by_blocks(lambda block: row_keys(block, origin_rows), filled)
    is_first[rows.indices[np.unique(keys, return_index=True)[1]]] = 1
    return Quantiles.of(rows.X, is_first)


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
    keys = _by_blocks(content_keys, rows)[:, np.newaxis]
    # Coordinates are bounded, so no cell drowns another: equal keys are equal rows.
    kept, weights = distinct_rows(keys, rows.codes, rows.weights)
    return replace(rows.take(kept), weights=weights)


def _by_blocks(function: Callable[[Matrix], Array], rows: Rows) -> Array:
    """Return a number for each row, in bounded memory."""
    size = BLOCK_ELEMENTS // max(rows.take(slice(1)).features().size, 64) + 1
    blocks = (rows.take(slice(at, at + size)) for at in range(0, len(rows), size))
    return np.concatenate([[], *(function(block.features()) for block in blocks)])


def _filled(block: Matrix) -> Matrix:
    cells = block.data if sp.issparse(block) else block  # a copy of X's
    cells[np.isnan(cells)] = 0
    return block


def _of_every_row(rows: Rows, values: Array) -> Array:
    """Spread the values over all rows of X, with zeros for those left out."""
    if len(rows) == rows.X.shape[0] and (np.diff(rows.indices) > 0).all():
        return values
    spread = np.zeros(rows.X.shape[0], values.dtype)
    spread[rows.indices] = values
    return spread
