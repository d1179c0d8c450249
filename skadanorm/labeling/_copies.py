"""A search shows a repeated text once, and its answer serves the copies.

`texts` has a number for each row, equal for equal texts. Equal features would not do:
two customers, or two texts of unknown words, can have them and differ in class.
"""

from typing import Any

import numpy as np

from skadanorm._base.typing import Array
from skadanorm.labeling._log import ANSWERS, OPEN, Answer, Event, State, answer_events
from skadanorm.labeling._rows import key_of


def number_texts(X: Any) -> Array | None:
    """Return `texts`, if these raw rows are texts."""
    if getattr(X, "ndim", 1) != 1 or hasattr(X, "columns"):
        return None
    if not all(isinstance(row, str) for row in X):
        return None
    return number_keys([key_of(row) for row in X])


def number_keys(keys: list[str]) -> Array:
    """Return `texts`, given the keys of what the rows show."""
    return np.array([int(key.partition("-")[0], 16) for key in keys], np.uint64)


def repeats(texts: Array | None, asked: Array, reserved: Array) -> Array:
    """Return the open rows whose text has an answer, or an earlier open row."""
    if texts is None:
        return reserved[:0]
    rows = np.delete(np.arange(len(texts)), np.append(asked, reserved))
    firsts = np.unique(texts[np.append(asked, rows)], return_index=True)[1] - len(asked)
    return np.delete(rows, firsts[firsts >= 0])


def for_copies(events: list[Event], state: State, texts: Array | None) -> list[Event]:
    """Return the answers that copies get from these events, corrections included."""
    if texts is None:
        return []
    answers, searches = state.answers, [e for e in events if e.action == "search"]
    shown = state.evidence.searched().union(*(search.rows for search in searches))
    # From a text and the answer that it has, to the answer that it gets.
    changes = {(texts[r], OPEN): a for r, a in answers.items()} if searches else {}
    given = {
        e.rows[0]: Answer(e.action, e.value) for e in events if e.action in ANSWERS
    }
    changes |= {
        (texts[r], answers.get(r, OPEN)): given[r] for r in given.keys() & shown
    }
    rows = np.flatnonzero(np.isin(texts, [text for text, _ in changes])).tolist()
    own = {*given}.union(*(audit.drawn for audit in state.audits[-1:]))
    cases = {
        row: (texts[row], answers.get(row, OPEN)) for row in rows if row not in own
    }
    return answer_events({r: changes[c] for r, c in cases.items() if c in changes})
