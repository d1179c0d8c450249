"""Edges drawn from a graph that is never built."""

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._s3vm.sgd.distances import RowTable
from skadanorm._s3vm.sgd.sampling import Population, Purpose, draw, uniforms

# Neighbours are sought among at most this many rows, so that a search costs about as
# much as the rest of a step, however many rows there are.
SUBSAMPLE_SIZE = 4096

# Rows whose neighbours are sought at once: 4 MB of distances.
SEARCH_BLOCK = 128

# Distances within this share of each other are a tie, which the earlier row wins.
DISTANCE_TIE = 1e-9


def draw_vertices(population: Population, seed: int, step: int) -> tuple[Array, Array]:
    """Return the sorted vertices of the k-NN graph from this step on, and weights."""
    if len(population.weights) <= SUBSAMPLE_SIZE:
        return np.arange(len(population.weights)), population.weights
    chances = uniforms(seed, Purpose.SUBSAMPLES, step * SUBSAMPLE_SIZE, SUBSAMPLE_SIZE)
    vertices, counts = np.unique(
        draw(population.cumulative, chances), return_counts=True
    )
    return vertices, counts


def draw_knn_edges(
    table: RowTable, vertices: Array, weights: Array, n_neighbors: int, chances: Array
) -> Array:
    """Draw a vertex, then one of its neighbours, for each pair of `chances`.

    Both are drawn in proportion to their weights. A lone vertex is joined to itself.
    """
    first = draw(np.cumsum(weights), chances[:, 0])
    second = first.copy()
    n_neighbors = min(n_neighbors, len(vertices) - 1)
    drawn = np.unique(first) if n_neighbors else first[:0]
    for begin in range(0, len(drawn), SEARCH_BLOCK):
        block = drawn[begin : begin + SEARCH_BLOCK]
        neighbors = nearest(table, vertices, block, n_neighbors)
        steps = np.flatnonzero((first >= block[0]) & (first <= block[-1]))
        options = neighbors[np.searchsorted(block, first[steps])]
        cumulative = np.cumsum(weights[options], axis=1)
        targets = (1 - chances[steps, 1:]) * cumulative[:, -1:]
        second[steps] = options[np.arange(len(steps)), (cumulative < targets).sum(1)]
    return vertices[np.column_stack([first, second])]


def nearest(table: RowTable, vertices: Array, queries: Array, count: int) -> Array:
    """Return each query's `count` nearest others, as sorted places in `vertices`."""
    distances = table.between(vertices[queries], vertices)
    # NaN sorts last and fails every comparison, even with distances that overflowed.
    distances[np.arange(len(queries)), queries] = np.nan
    radius = np.partition(distances, count - 1, axis=1)[:, count - 1 : count]
    chosen = distances <= radius * (1 + DISTANCE_TIE)
    for query in np.flatnonzero(chosen.sum(axis=1) > count):
        inside = distances[query] < radius[query] * (1 - DISTANCE_TIE)
        tied = np.flatnonzero(chosen[query] & ~inside)
        chosen[query, tied[count - inside.sum() :]] = False
    return (np.flatnonzero(chosen) % len(vertices)).reshape(-1, count)
