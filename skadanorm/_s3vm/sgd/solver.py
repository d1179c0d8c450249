"""One call of training: count the batch, plan the steps, and take them in rounds."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.metric.columns import select_columns, used_columns
from skadanorm._s3vm.model.settings import Settings
from skadanorm._s3vm.sgd.budget import CACHE_ENTRIES, NEW_PER_STEP, Budget, Stepper
from skadanorm._s3vm.sgd.distances import RowTable
from skadanorm._s3vm.sgd.graph import draw_knn_edges, draw_vertices
from skadanorm._s3vm.sgd.sampling import (
    Population,
    Purpose,
    draw,
    uniforms,
    update_reservoir,
)
from skadanorm._s3vm.sgd.schedule import plan
from skadanorm._s3vm.sgd.state import SGDState, SupportSet
from skadanorm._s3vm.sketch.prototypes import Rows, stack

# A round copies the rows that its steps draw, so this bounds the memory. It is long
# enough for neighbours and kernel values to be used more than once.
ROUND_STEPS = 8192

# A call reports this many states, unless copying one would cost more than its steps.
N_STRETCHES = 10
MIN_STRETCH_STEPS = 100

# Scores kept for calibration: plenty for one temperature.
N_RECENT_SCORES = 1000


def train(
    state: SGDState, batch: Rows, class_factors: Array, settings: Settings, gamma: float
) -> Iterator[SGDState]:
    """Learn from rows of positive weight, yielding a state after each stretch of steps.

    At least one state comes, and the last is the result. No step is taken before the
    first label. `gamma` is the number that `settings.gamma` stands for.
    """
    if settings.C_graph == 0:
        batch = batch.take(batch.codes >= 0)
    counted = _count(state, batch, settings)
    class_weights = counted.class_totals * class_factors
    population = Population(state, batch, class_weights)
    if len(batch) == 0 or not population.cumulative_labeled.any():
        yield counted
        return

    total_weight = float(class_weights.sum())
    state, n_steps = plan(state, counted, total_weight, settings)
    state = _with_gamma(state, gamma)
    stretch = max(MIN_STRETCH_STEPS, math.ceil(n_steps / N_STRETCHES))
    for begin in range(0, n_steps, ROUND_STEPS):
        end = min(begin + ROUND_STEPS, n_steps)
        stops = [*range(stretch - begin % stretch, end - begin, stretch), end - begin]
        states = _round(state, population, stops, total_weight, settings)
        for stop, state in zip(stops, states, strict=True):
            if (begin + stop) % stretch == 0 or begin + stop == n_steps:
                yield state


def workspace_bytes(settings: Settings, n_rows: int) -> int:
    """Return the peak size of the solver's matrices, given the rows seen in all.

    Copies of rows and their coefficients, which are linear in the budgets, are extra.
    """
    entries = 0
    for budget in (settings.budget_labeled, settings.budget_unlabeled):
        size = int(n_rows if budget is None else min(budget, n_rows))
        entries += min(CACHE_ENTRIES, 2 * n_rows * (2 * size + NEW_PER_STEP))
        if settings.maintenance == "projection" and size < n_rows:
            # The square factor, and its triangle in up to four states.
            entries += 3 * size**2
    return 8 * entries


def _count(state: SGDState, batch: Rows, settings: Settings) -> SGDState:
    """Add the batch to the class totals and the reservoirs."""
    labeled, unlabeled = batch.take(batch.codes >= 0), batch.take(batch.codes < 0)
    totals = np.bincount(labeled.codes, labeled.weights, len(state.class_totals))
    return replace(
        state,
        class_totals=state.class_totals + totals,
        past_labeled=update_reservoir(
            state.past_labeled,
            labeled,
            settings.budget_labeled,
            state.seed,
            Purpose.LABELED_PRIORITIES,
        ),
        past_unlabeled=update_reservoir(
            state.past_unlabeled,
            unlabeled,
            settings.budget_unlabeled,
            state.seed,
            Purpose.UNLABELED_PRIORITIES,
        ),
    )


def _with_gamma(state: SGDState, gamma: float) -> SGDState:
    """A new width keeps the coefficients, but not the factors of the old kernel."""
    if gamma == state.gamma:
        return state
    return replace(
        state,
        gamma=float(gamma),
        labeled=replace(state.labeled, packed_factor=np.empty(0)),
        unlabeled=replace(state.unlabeled, packed_factor=np.empty(0)),
    )


def _draw_round(
    state: SGDState, population: Population, n_steps: int, settings: Settings
) -> tuple[Matrix, RowTable, Array, Array]:
    """Draw a labeled row and an edge for each of the next steps.

    Return the rows involved followed by the support vectors, as a matrix and as a
    table; the former's indices in the population; and the draws, as rows of the table.
    """
    chances = uniforms(state.seed, Purpose.STEPS, state.n_steps, 4 * n_steps)
    chances = chances.reshape(n_steps, 4)
    labeled = population.labeled[draw(population.cumulative_labeled, chances[:, 0])]
    searches = state.C_graph > 0 and settings.graph == "knn"
    if searches:
        ends, vertex_weights = draw_vertices(population, state.seed, state.n_steps)
    elif state.C_graph > 0:
        ends = draw(population.cumulative, chances[:, 1:3])
    else:
        ends = np.column_stack([labeled, labeled])  # loops, which change nothing

    used = np.union1d(labeled, ends)
    vectors = stack(
        *population.blocks(used), state.labeled.vectors, state.unlabeled.vectors
    )
    # A table holds one dense row, which empty columns must not make long.
    columns = used_columns(vectors) if sp.issparse(vectors) else None
    table = RowTable(select_columns(vectors, columns))
    ends = np.searchsorted(used, ends).astype(np.int64)
    if searches:
        ends = draw_knn_edges(
            table, ends, vertex_weights, settings.n_neighbors, chances[:, 1:3]
        )
    return vectors, table, used, np.column_stack([np.searchsorted(used, labeled), ends])


def _round(
    state: SGDState,
    population: Population,
    stops: list[int],
    total_weight: float,
    settings: Settings,
) -> Iterator[SGDState]:
    """Take a bounded number of steps, and yield the state at each of these counts."""
    vectors, table, used, draws = _draw_round(state, population, stops[-1], settings)
    codes, projects = population.codes[used], settings.maintenance == "projection"
    rows = np.arange(len(used), table.n_rows, dtype=np.int64)
    budgets = [
        Budget(table, members, support, limit, state.gamma, projects)
        for members, support, limit in zip(
            np.split(rows, [state.labeled.vectors.shape[0]]),
            (state.labeled, state.unlabeled),
            (settings.budget_labeled, settings.budget_unlabeled),
            strict=True,
        )
    ]
    stepper = Stepper(budgets[0], budgets[1], codes, state, total_weight)
    for stretch in np.split(draws, stops[:-1]):
        scores = np.concatenate([state.recent_scores, stepper.run(stretch)])
        drawn = np.concatenate([state.recent_codes, codes[stretch[:, 0]]])
        labeled, unlabeled = (
            SupportSet(vectors[members], coef, factor)
            for members, coef, factor in map(Budget.export, budgets)
        )
        state = replace(
            state,
            labeled=labeled,
            unlabeled=unlabeled,
            recent_scores=scores[-N_RECENT_SCORES:].copy(),
            recent_codes=drawn[-N_RECENT_SCORES:].copy(),
            n_steps=stepper.n_steps,
            elapsed=stepper.elapsed,
            averaged_weight=stepper.averaged_weight,
        )
        yield state
