"""Rows drawn at random, and what the model said of them before it saw their labels."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import beta
from sklearn.utils import Bunch

from skadanorm._base.typing import Array
from skadanorm.labeling._answers import Answers

CONFIDENCE = 0.9
# An audit no longer speaks for the model once a later one has tested a model with this
# many times the labels, not counting the audited ones.
OUTDATING_GROWTH = 2


@dataclass(frozen=True)
class Audits:
    """One entry for each row that was drawn."""

    rows: Array
    predictions: Array  # objects, since the labels' dtype may yet widen
    n_chosen: Array  # the labels that the model had, but for those of audits

    @classmethod
    def none(cls) -> "Audits":
        """Return the audits of a new pool."""
        return cls(np.zeros(0, np.int64), np.zeros(0, object), np.zeros(0, np.int64))

    def pending(self, answers: Answers) -> Array:
        """Return the drawn rows that have no answer yet."""
        return np.setdiff1d(self.rows, answers.asked)

    def with_draw(self, rows: Array, predictions: Array, answers: Answers) -> "Audits":
        """Return the audits with these rows in place of their earlier entries."""
        kept = ~np.isin(self.rows, rows)
        n_audited = np.isin(self.rows, answers.rows).sum()
        n_chosen = np.full(len(rows), len(answers.rows) - n_audited)
        return Audits(
            np.append(self.rows[kept], rows),
            np.append(self.predictions[kept], predictions.astype(object)),
            np.append(self.n_chosen[kept], n_chosen),
        )

    def accuracy(self, answers: Answers) -> Bunch:
        """Return the share of right predictions, with a Clopper-Pearson interval."""
        counted = np.isin(self.rows, answers.rows)
        if not counted.any():
            raise ValueError(
                "No audited row has a label yet, and chosen labels cannot tell the "
                "accuracy. Call rows = pool.audit(n), label those rows, and pass them "
                "to pool.add(rows, labels)."
            )
        counted &= OUTDATING_GROWTH * self.n_chosen >= self.n_chosen[counted].max()
        labels = answers.labels[np.searchsorted(answers.rows, self.rows[counted])]
        n_right = int((labels.astype(object) == self.predictions[counted]).sum())
        n_wrong, tail = len(labels) - n_right, (1 - CONFIDENCE) / 2
        low = beta.ppf(tail, n_right, n_wrong + 1) if n_right else 0
        high = beta.isf(tail, n_right + 1, n_wrong) if n_wrong else 1
        return Bunch(
            estimate=n_right / len(labels),
            low=float(low),
            high=float(high),
            n_audited=len(labels),
        )


def draw_rows(n_rows: int, answers: Answers, n: int, seed: int) -> Array:
    """Return the first open rows of a fixed shuffle, so that asking again is safe."""
    order = np.random.default_rng(seed).permutation(n_rows)[: n + len(answers.asked)]
    return order[~np.isin(order, answers.asked)][:n]
