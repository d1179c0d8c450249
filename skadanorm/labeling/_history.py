"""The order of the answers, and which were to rows that the pool chose to show."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skadanorm._base.typing import Array
from skadanorm.labeling._answers import Answers

# For each class, so that the next batch can be fetched while one is being answered.
OPEN_OFFERS = 2


@dataclass(frozen=True)
class Offer:
    """Rows that a search or an audit showed, from the first that has no answer."""

    rows: Array
    sought: Any  # a label, or None for an audit


@dataclass(frozen=True)
class History:
    """One entry for each answered row, but those that the pool began with.

    An offered row is *evidence* once it and all before it in its offer are answered.
    Until then the user may have picked it, and picked rows say nothing of the others.
    """

    rows: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    is_evidence: Array = field(default_factory=lambda: np.zeros(0, bool))
    sought: Array = field(default_factory=lambda: np.zeros(0, object))  # as in Offer
    offers: tuple[Offer, ...] = ()

    def with_offer(self, rows: Array, sought: Any) -> "History":
        """Return the history with one more open offer."""
        alike = [offer for offer in self.offers if offer.sought == sought]
        if len(rows) == 0 or (alike and np.array_equal(alike[-1].rows, rows)):
            return self
        others = [offer for offer in self.offers if offer.sought != sought]
        # An audit's new offer holds all its rows that still count.
        kept = [] if sought is None else alike[1 - OPEN_OFFERS :]
        return replace(self, offers=(*others, *kept, Offer(rows.copy(), sought)))

    def after(self, before: Answers, answers: Answers) -> "History":
        """Return the history after a call that changed the answers."""
        # A picked row that is open again leaves no trace, unless a search missed it.
        is_recent = np.cumsum(self.is_evidence[::-1])[::-1] == 0
        history = self.take(~is_recent | np.isin(self.rows, answers.asked))
        new = np.setdiff1d(answers.asked, np.append(before.asked, history.rows))
        history, offers = history._with_rows(new, False, None), []
        for offer in self.offers:
            n_read = np.append(np.isin(offer.rows, answers.asked), False).argmin()
            read = offer.rows[:n_read]
            read = read[~np.isin(read, history.rows[history.is_evidence])]
            history = history.take(~np.isin(history.rows, read))
            history = history._with_rows(read, True, offer.sought)
            if n_read < len(offer.rows):
                offers.append(replace(offer, rows=offer.rows[n_read:]))
        return replace(history, offers=tuple(offers))

    def renamed(self, names: dict[Any, Any], before: Answers) -> "History":
        """Return the history with these classes under their new names.

        A search for one class says nothing of another that is merged into it. A class
        of one label is taken for a slip, though, and not for a kind of row.
        """
        sizes = dict(
            zip(before.classes.tolist(), np.bincount(before.codes), strict=True)
        )
        merged: Counter[Any] = Counter()
        for label, size in sizes.items():
            merged[names.get(label, label)] += size
        kept = {None: None} | {
            label: names.get(label, label)
            for label, size in sizes.items()
            if merged[names.get(label, label)] - size <= (size > 1)
        }
        is_kept = np.array([label in kept for label in self.sought], bool)
        return History(
            self.rows,
            self.is_evidence & is_kept,
            np.array([kept.get(label) for label in self.sought], object),
            tuple(
                Offer(o.rows, kept[o.sought]) for o in self.offers if o.sought in kept
            ),
        )

    def take(self, which: Array) -> "History":
        """Return some of the entries, without the offers."""
        return History(self.rows[which], self.is_evidence[which], self.sought[which])

    def _with_rows(self, rows: Array, is_evidence: bool, sought: Any) -> "History":
        return History(
            np.append(self.rows, rows),
            np.append(self.is_evidence, np.full(len(rows), is_evidence)),
            np.append(self.sought, np.full(len(rows), sought, object)),
        )
