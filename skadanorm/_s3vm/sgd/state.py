"""What the solver keeps between calls, and the model that follows."""

from dataclasses import dataclass, replace

import numpy as np

from skadanorm._base.storage import Record, pack_matrix, unpack_matrix
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.sketch.prototypes import stack


@dataclass(frozen=True)
class SupportSet:
    """The support vectors under one budget, oldest first.

    `coef` has the shape (4, outputs, vectors). Its first layer sums the updates. The
    second, the lags, sums each update times `SGDState.elapsed` when it was made, so
    that `elapsed * sums - lags` is the weighted sum of all iterates. The last two are
    the same without what departing vectors left: each vector's own part.
    """

    vectors: Matrix
    coef: Array
    packed_factor: Array


@dataclass(frozen=True)
class Reservoir:
    """A priority sample of the `n_seen` labeled, or unlabeled, rows so far.

    `threshold` is the highest priority that was left out.
    """

    vectors: Matrix
    codes: Array
    weights: Array
    priorities: Array
    threshold: float
    n_seen: int


@dataclass(frozen=True)
class SGDState:
    """All that training needs to go on. Nothing ever writes to its arrays."""

    seed: int
    labeled: SupportSet
    unlabeled: SupportSet
    past_labeled: Reservoir
    past_unlabeled: Reservoir
    class_totals: Array  # summed sample weights
    recent_scores: Array
    recent_codes: Array
    n_steps: int = 0
    n_default_steps: int = 0  # what max_iter=None would have taken
    elapsed: float = 0.0  # the sum over iterates of their weight times C * L / t
    averaged_weight: float = 0.0  # the sum of their weights
    gamma: float = 0.0
    C: float = 0.0
    C_graph: float = 0.0

    def to_record(self) -> Record:
        """Return the record of doc/storage_sgd.inc. The arrays are not copied."""
        record = vars(self).copy()
        for name in _PARTS:
            part = record[name]
            record[name] = vars(part) | {"vectors": pack_matrix(part.vectors)}
        return record

    @classmethod
    def from_record(cls, record: Record) -> "SGDState":
        """Undo `to_record`."""
        fields = record.copy()
        for name, kind in _PARTS.items():
            part = record[name]
            fields[name] = kind(**part | {"vectors": unpack_matrix(part["vectors"])})
        return cls(**fields)


_PARTS = {
    "labeled": SupportSet,
    "unlabeled": SupportSet,
    "past_labeled": Reservoir,
    "past_unlabeled": Reservoir,
}


def start(n_features: int, n_classes: int, seed: int) -> SGDState:
    """Return the state before any row."""
    n_outputs = 1 if n_classes <= 2 else n_classes
    # Stacking takes the widest dtype, so float32 leaves the choice to the data.
    no_rows = np.empty((0, n_features), np.float32)
    no_codes, nothing = np.empty(0, np.int32), np.empty(0)
    support = SupportSet(no_rows, np.empty((4, n_outputs, 0)), nothing)
    reservoir = Reservoir(no_rows, no_codes, nothing, nothing, 0.0, 0)
    return SGDState(
        seed=int(seed),
        labeled=support,
        unlabeled=support,
        past_labeled=reservoir,
        past_unlabeled=reservoir,
        class_totals=np.zeros(n_classes),
        recent_scores=np.empty((0, n_outputs)),
        recent_codes=no_codes,
    )


def add_classes(state: SGDState, positions: Array, n_classes: int) -> SGDState:
    """Give old class i the code `positions[i]`, among `n_classes`.

    A new class scores 0, which never beats all the old ones: their scores sum to 0.
    """
    positions = np.asarray(positions, np.int32)
    to_new = np.eye(n_classes)[:, positions]
    class_totals = to_new @ state.class_totals
    # With two classes, the one output is the second's score less the first's.
    if len(positions) == 2:
        to_new = to_new @ [[-0.5], [0.5]]
    if n_classes == 2:
        to_new = np.diff(to_new, axis=0)
    return replace(
        state,
        labeled=replace(state.labeled, coef=to_new @ state.labeled.coef),
        unlabeled=replace(state.unlabeled, coef=to_new @ state.unlabeled.coef),
        past_labeled=replace(
            state.past_labeled, codes=positions[state.past_labeled.codes]
        ),
        class_totals=class_totals,
        recent_scores=state.recent_scores @ to_new.T,
        recent_codes=positions[state.recent_codes],
    )


def expansion(state: SGDState) -> tuple[Matrix, Array]:
    """Return the averaged iterate's vectors, labeled first, and their coefficients."""
    sums, lags = np.concatenate([state.labeled.coef[:2], state.unlabeled.coef[:2]], 2)
    vectors = stack(state.labeled.vectors, state.unlabeled.vectors)
    return vectors, (state.elapsed * sums - lags) / state.averaged_weight


def calibration_sample(state: SGDState) -> tuple[Array, Array, Array]:
    """Return scores (rows x outputs), codes and weights of recently drawn rows.

    Each score discounts the row's own updates. Rows were drawn in proportion to their
    weights, so the weights here are equal; they sum to at most the number of labels.
    """
    # The first half of a short run says little about its final model.
    older = max(0, len(state.recent_codes) - (state.n_steps + 1) // 2)
    scores, codes = state.recent_scores[older:], state.recent_codes[older:]
    weight = min(1.0, state.past_labeled.n_seen / max(1, len(codes)))
    return scores, codes, np.full(len(codes), weight)
