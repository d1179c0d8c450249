"""The order of the answers, and which were to rows that the pool chose to show."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

# Who chose a row, if no search for a class did. Neither can be a label.
RANDOM, PICKED = None, object()
# For each class, so that the next batch can be fetched while one is being answered.
OPEN_OFFERS = 2


@dataclass
class Evidence:
    """An offered row counts once it and all before it in its offer are answered.

    Until then the user may have picked it, and picked rows say nothing of the others.
    """

    read: dict[int, Any] = field(default_factory=dict)  # up to the last that counts
    picked: dict[int, Any] = field(default_factory=dict)  # since
    # Who chose the rows, the rows, and the place of the first that has no answer.
    offers: list[tuple[Any, tuple[int, ...], int]] = field(default_factory=list)

    def __copy__(self) -> "Evidence":
        return Evidence(self.read.copy(), self.picked.copy(), self.offers.copy())

    def in_order(self) -> dict[int, Any]:
        """Return who chose each row that has been read."""
        return self.read | self.picked

    def searched(self) -> set[int]:
        """Return the rows that a search has shown."""
        offered = {row: by for by, rows, _ in self.offers for row in rows}
        return {
            r for r, by in (self.read | offered).items() if by not in (RANDOM, PICKED)
        }

    def offer(self, rows: tuple[int, ...], by: Any) -> None:
        """Note rows that are shown. An audit's are all of its rows that still count."""
        alike = [offer for offer in self.offers if offer[0] == by and by is not RANDOM]
        alike = [offer for offer in alike if offer[1][offer[2] :] != rows]
        self.offers = [offer for offer in self.offers if offer[0] != by]
        self.offers += alike[1 - OPEN_OFFERS :] + [(by, rows, 0)] * bool(rows)

    def note(self, row: int, answered: Container[int]) -> None:
        """Note that a row's answer has changed."""
        if row not in answered:  # it leaves no trace, unless a search has missed it
            self.picked.pop(row, None)
        elif row not in self.read:
            self.picked[row] = PICKED
        offers, self.offers = self.offers, []
        for by, rows, at in offers:
            while at < len(rows) and rows[at] in answered:
                self._count(rows[at], by)
                at += 1
            self.offers += [(by, rows, at)] * (at < len(rows))

    def rename(
        self, names: dict[Any, Any], old: Counter[Any], new: Counter[Any]
    ) -> None:
        """Follow classes to their new names, given their sizes before and after.

        A search for one class says nothing of another that is merged into it. A class
        of one label is taken for a slip, though, and not for a kind of row.
        """
        kept = {RANDOM: RANDOM} | {
            label: name
            for label, name in names.items()
            if new[name] - old[label] <= (old[label] > 1)
        }
        self.read = {row: kept.get(by, PICKED) for row, by in self.read.items()}
        self.offers = [(kept[o[0]], *o[1:]) for o in self.offers if o[0] in kept]

    def join(self, later: "Evidence") -> None:
        """Take in another reader's rows, as if they had been read after these."""
        if later.read:
            self.read, self.picked = self.in_order(), {}
            self.read |= {r: by for r, by in later.read.items() if r not in self.read}
        self.picked |= {row: PICKED for row in later.picked if row not in self.read}
        self.offers = later.offers or self.offers

    def _count(self, row: int, by: Any) -> None:
        self.read |= self.picked
        self.picked = {}
        if self.read.get(row, PICKED) is PICKED:
            self.read.pop(row, None)
            self.read[row] = by
