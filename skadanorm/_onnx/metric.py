"""A metric's map from rows to the space of its kernel, as ONNX nodes."""

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix
from skadanorm._onnx.graph import Graph
from skadanorm._s3vm.metric.columns import select_columns
from skadanorm._s3vm.metric.piecewise import Warp
from skadanorm._s3vm.metric.space import Metric


def embed(g: Graph, metric: Metric, x: str, vectors: Matrix) -> tuple[str, Matrix]:
    """Return the rows and the support vectors, between which distances are plain."""
    if metric.name == "cosine":
        lengths = g("Sqrt", g.sum_of_squares(x, 1))
        return g(
            "Div", x, g("Where", g("Greater", lengths, 0.0), lengths, 1.0)
        ), vectors
    warp, stretch = metric.warp, metric.stretch
    if warp is None or stretch is None:
        return x, vectors

    def coordinates(columns: Array) -> str:
        cells = g.columns(x, columns, vectors.shape[1])
        return _or_zero(g, cells, _interpolate(g, warp, columns, cells))

    # A column whose coordinate is always zero is dropped, but ONNX needs one at least.
    seen = np.union1d(warp.owners[warp.outputs != 0], [0])
    scaled, linked = np.setdiff1d(seen, stretch.linked), stretch.linked
    parts = []
    if len(scaled):
        parts.append(g("Mul", coordinates(scaled), g.doubles(stretch.scales[scaled])))
    if len(linked):
        parts.append(g("MatMul", coordinates(linked), g.doubles(stretch.links)))
    centers = stretch(vectors)
    if sp.issparse(centers):
        blocks = [select_columns(centers, columns) for columns in (scaled, linked)]
        return g("Concat", *parts, axis=1), sp.hstack(blocks, format="csr")
    return g("Concat", *parts, axis=1), centers[:, np.append(scaled, linked)]


def _or_zero(g: Graph, cells: str, values: str) -> str:
    """Return the values, with zero for each missing cell."""
    return g("Where", g("IsNaN", cells), 0.0, values)


def _interpolate(g: Graph, warp: Warp, columns: Array, x: str) -> str:
    """Find each cell's knot by bisection, in memory that does not grow with knots."""
    is_kept, counts = np.isin(warp.owners, columns), np.diff(warp.starts)[columns]
    # One more knot, at zero, serves the columns that have none.
    knots, levels = (np.append(v[is_kept], 0) for v in (warp.inputs, warp.outputs))
    firsts = np.where(counts > 0, counts.cumsum() - counts, len(knots) - 1)
    lasts = firsts + np.maximum(counts - 1, 0)
    runs, rises = (np.diff(table, append=table[-1]) for table in (knots, levels))
    slopes = np.divide(rises, runs, out=np.zeros_like(runs), where=runs > 0)
    all_knots, place, last = g.doubles(knots), g.constant(firsts), g.constant(lasts)
    x = g("Max", _or_zero(g, x, x), g("Gather", all_knots, place))
    x = g("Min", x, g("Gather", all_knots, last))
    for power in reversed(range(int((lasts - firsts).max()).bit_length())):
        further = g("Min", g("Add", place, 2**power), last)
        is_short = g("Less", x, g("Gather", all_knots, further))
        place = g("Where", is_short, place, further)
    beyond = g("Sub", x, g("Gather", all_knots, place))
    rise = g("Mul", beyond, g("Gather", g.doubles(slopes), place))
    return g("Add", rise, g("Gather", g.doubles(levels), place))
