"""A metric's map from rows to the space of its kernel, as ONNX nodes."""

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Matrix
from skadanorm._onnx.graph import Graph
from skadanorm._s3vm.metric.columns import select_columns
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.metric.warp import Magnitudes, QuantileWarp


def embed(g: Graph, metric: Metric, x: str, vectors: Matrix) -> tuple[str, Matrix]:
    """Return the rows and the support vectors, between which distances are plain."""
    centers, components = metric.project(vectors), metric.components
    if isinstance(metric.warp, Magnitudes):
        # The warp sends a column that was always zero to zero, so it can be dropped.
        seen = np.flatnonzero(metric.warp.largest)
        largest = metric.warp.largest[seen]
        x = g.columns(x, seen, vectors.shape[1])
        x = _or_zero(g, x, x)
        x = g("Div", g("Min", g("Max", x, -largest), largest), largest)
        components = None if components is None else components[seen]
        if components is None or components.ndim == 1:
            centers = select_columns(sp.csr_matrix(centers), seen)
    elif metric.warp is not None:
        x = _or_zero(g, x, _interpolate(g, metric.warp, _or_zero(g, x, x)))
    elif metric.name == "cosine":
        lengths = g("Sqrt", g.sum_of_squares(x, 1))
        x = g("Div", x, g("Where", g("Greater", lengths, 0.0), lengths, 1.0))
    if components is not None:
        op = "MatMul" if components.ndim == 2 else "Mul"
        x = g(op, x, g.doubles(components))
    return x, centers


def _or_zero(g: Graph, cells: str, values: str) -> str:
    """Return the values, with zero for each missing cell."""
    return g("Where", g("IsNaN", cells), 0.0, values)


def _interpolate(g: Graph, warp: QuantileWarp, x: str) -> str:
    """Find each cell's knot by bisection, in memory that does not grow with knots."""
    n_columns, n_knots = warp.knots.shape
    n_steps = (n_knots - 1).bit_length()
    knots, levels = (
        np.pad(table, [(0, 0), (0, 2**n_steps - n_knots)], "edge").astype(np.float64)
        for table in (warp.knots, warp.coordinates)
    )
    runs, rises = (np.diff(table, append=table[:, -1:]) for table in (knots, levels))
    slopes = np.divide(rises, runs, out=np.zeros_like(runs), where=runs > 0)
    x = g("Min", g("Max", x, knots[:, 0]), knots[:, -1])
    all_knots = g.constant(knots.ravel())
    place = g.constant(np.arange(n_columns) * 2**n_steps)
    for power in reversed(range(n_steps)):
        further = g("Add", place, 2**power)
        place = g(
            "Where", g("Less", x, g("Gather", all_knots, further)), place, further
        )
    beyond = g("Sub", x, g("Gather", all_knots, place))
    rise = g("Mul", beyond, g("Gather", slopes.ravel(), place))
    return g("Add", rise, g("Gather", levels.ravel(), place))
