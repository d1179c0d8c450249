"""Which rows may be shown, and which only when there are no others."""

from dataclasses import dataclass

import numpy as np

from skadanorm._base.typing import Array
from skadanorm.labeling._model.index import Index


@dataclass(frozen=True)
class Candidates:
    """The rows that have not been asked about."""

    index: Index
    asked: Array
    fresh: Array  # neither junk, nor reserved, nor a copy of another row

    @classmethod
    def of(cls, index: Index, asked: Array, reserved: Array) -> "Candidates":
        """Sort out the open rows."""
        originals = index.cells.originals
        is_fresh = (originals == np.arange(len(index))) & ~index.cells.is_junk
        is_fresh[originals[np.append(asked, reserved)]] = False
        return cls(index, asked, np.flatnonzero(is_fresh))

    def complete(self, ranked: Array, n: int) -> Array:
        """Return the first n of the ranked rows, then of the other open ones."""
        if len(ranked) >= n:
            return ranked[:n]
        is_open = np.ones(len(self.index), bool)
        is_open[self.asked] = is_open[ranked] = False
        others = np.flatnonzero(is_open)
        others = others[np.argsort(self.index.cells.is_junk[others], kind="stable")]
        return np.append(ranked, others[: n - len(ranked)])
