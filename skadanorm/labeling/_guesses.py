"""Guesses as they come from a language model or rules, and the classes they mean."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import Any
from warnings import warn

import numpy as np

from skadanorm._base.storage import Record
from skadanorm._base.typing import Array
from skadanorm._data.labels import UNLABELED, read_labels
from skadanorm.labeling._answers import builtin

# What people, pandas, databases and spreadsheets write in place of nothing.
NO_GUESS = "", "-", "--", "?", "n/a", "#n/a", "nan", "null", "<na>"
SENTENCE = re.compile(
    r"^i['\u2019\s]|^(sorry|as an ai|unable|cannot)\b"  # a refusal
    r"|\S+(\s+\S+){2}[.!?](\s|$)|(\S+\s+){9}",  # three words and a stop, or ten words
    re.IGNORECASE,
)
# A text that is guessed once is stray, where most guesses recur at least this often.
USUAL_COUNT = 3


def key_of(guess: Any) -> str:
    """Return what all spellings of one guess or label share."""
    text = " ".join(str(guess).casefold().replace("_", " ").split())
    return re.sub(r"^(-?\d+)\.0$", r"\1", _bare(text))


@dataclass(frozen=True)
class Guesses:
    """A guess or none for each row, as it was given."""

    values: list[Any]  # the distinct ones, in the order of their first rows
    of_rows: Array  # positions in `values`, or UNLABELED
    blanks: tuple[str, ...]  # the keys that mean no guess, unless a label has one
    unseen: Any = range(0)  # the rows whose guesses the model must not see
    # Their smoothing over the rows, which is costly, and which labels do not change.
    cache: dict[Any, Any] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of(cls, guesses: Any, n_rows: int, unlabeled: Any) -> "Guesses":
        """Read a column of any kind. `unlabeled` is the estimator's parameter."""
        of_rows = np.full(n_rows, UNLABELED, np.int32)
        marker = key_of(-1 if unlabeled == "auto" else unlabeled)
        blanks = NO_GUESS if unlabeled is None else (*NO_GUESS, marker)
        if guesses is None:
            return cls([], of_rows, blanks)
        if np.ndim(guesses) == 0 or np.shape(guesses)[1:] not in ((), (1,)):
            raise TypeError(
                "guesses must be a list or a column with one class for each row, got "
                f"{type(guesses).__name__} of shape {np.shape(guesses)}. Of "
                "probabilities, pass the most probable class."
            )
        if len(guesses) != n_rows:
            raise ValueError(
                f"There are {n_rows} rows but {len(guesses)} guesses. Give one for "
                "each row, with None where there is none."
            )
        # NumPy would turn a list's numbers into text, were there one refusal in it.
        is_list = isinstance(guesses, list | tuple)
        given = read_labels(np.array(guesses, object) if is_list else guesses)
        places: dict[Any, int] = {}
        of_rows[~given.missing] = [
            places.setdefault(value, len(places)) for value in given.values.tolist()
        ]
        return cls([_checked(builtin(value)) for value in places], of_rows, blanks)

    def then(self, later: "Guesses") -> "Guesses":
        """Append more rows."""
        shifted = np.where(later.of_rows < 0, UNLABELED, later.of_rows + len(self.keys))
        of_rows = np.append(self.of_rows, shifted)
        return Guesses(self.values + later.values, of_rows, self.blanks)

    def first(self, n_rows: int) -> "Guesses":
        """Return those of the first rows."""
        of_rows = self.of_rows[:n_rows]
        return Guesses(self.values[: of_rows.max() + 1], of_rows, self.blanks)

    def to_record(self) -> Record:
        """Return the fields that are stored."""
        return {"values": self.values, "of_rows": self.of_rows, "blanks": self.blanks}

    @cached_property
    def keys(self) -> list[str]:
        """The key of each value."""
        return [*map(key_of, self.values)]

    def classes(self, labels: list[Any], renames: list[dict[Any, Any]]) -> list[Any]:
        """Return each value's class, or None if it is stray and no label names it."""
        exact = {*chain(labels, *renames)}
        known = {*map(key_of, exact)}
        names = [
            value if value in exact else self._names.get(k, k if k in known else None)
            for value, k in zip(self.values, self.keys, strict=True)
        ]
        return like_labels([renamed_guess(name, renames) for name in names], labels)

    def by_row(self, codes: list[int]) -> Array:
        """Return each row's code or UNLABELED, given that of each value."""
        return np.array([*codes, UNLABELED], np.int32)[self.of_rows]

    def warn_of_strays(self, codes: Array, start: int = 0) -> None:
        """Say how many guesses, from this row on, name no class."""
        is_blank = np.array([*(key in self.blanks for key in self.keys), True])
        strays = self.of_rows[start:][((codes < 0) & ~is_blank[self.of_rows])[start:]]
        if len(strays):
            commonest = Counter(strays.tolist()).most_common(3)
            examples = ", ".join(f"{self.values[at]!r:.60}" for at, _ in commonest)
            warn(
                f"Guesses that name no class, and are set aside: {len(strays):,}, such "
                f"as {examples}. One that is a class counts once a row has that label."
            )

    @cached_property
    def _names(self) -> dict[str, Any]:
        """The commonest spelling of each key that stands for a class."""
        counts = np.bincount(self.of_rows + 1, minlength=len(self.keys) + 1)[1:]
        counts[[key in self.blanks for key in self.keys]] = 0
        totals, spellings = Counter[str](), dict[str, Any]()
        for at in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
            totals[self.keys[at]] += counts[at]
            spellings.setdefault(self.keys[at], self.values[at])

        def is_usual(keys: Any) -> bool:
            return 2 * sum(totals[key] for key in keys) > totals.total()

        texts = {key for key, value in spellings.items() if isinstance(value, str)}
        recurring = {key for key, total in totals.items() if total >= USUAL_COUNT}
        if is_usual(spellings.keys() - texts):
            return {k: v for k, v in spellings.items() if k not in texts} | {
                key: int(key) for key in texts if key.isdecimal()
            }
        strays = {key for key in texts if SENTENCE.search(spellings[key].strip())}
        if is_usual(strays & recurring):  # the classes are sentences
            strays = set()
        if is_usual(recurring):
            strays |= {key for key in texts if totals[key] == 1}
        return {k: _bare(str(v)) for k, v in spellings.items() if k not in strays}


def renamed_guess(name: Any, renames: Sequence[dict[Any, Any]]) -> Any:
    """Return a guessed class's name after renames, which may spell it otherwise."""
    for names in renames if name is not None else ():
        twins = (new for old, new in names.items() if key_of(old) == key_of(name))
        name = names[name] if name in names else next(twins, name)
    return name


def like_labels(classes: list[Any], labels: list[Any]) -> list[Any]:
    """Return guessed classes as the labels spell them, or else in the labels' type."""
    spellings, exact = {key_of(label): label for label in labels}, {*labels}

    def convert(name: Any) -> Any:
        if name is None or not labels:
            return name
        if (key := key_of(name)) in spellings:
            return name if isinstance(name, str) and name in exact else spellings[key]
        if isinstance(name, str) == isinstance(labels[0], str):
            return name
        if isinstance(labels[0], str):
            return str(name) if _as_number(labels[0]) is not None else None
        return _as_number(name)

    converted = [*map(convert, classes)]
    if {*converted} == {None} and (guessed := {*classes} - {None}):
        raise ValueError(
            f"The guesses are such as {min(guessed, key=str)!r}, but the labels such "
            f"as {labels[0]!r}. Use the same names for both."
        )
    return converted


def _as_number(text: str) -> Any:
    key = key_of(text)
    return int(key) if key.isdecimal() else {"true": True, "false": False}.get(key)


def _bare(text: str) -> str:
    """Drop the quotes, emphasis and full stop that language models add."""
    return text.strip().rstrip(".").strip("\"'`* \u201c\u201d").rstrip(".")


def _checked(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)  # missing values made the column one of floats
    if isinstance(value, float) or not isinstance(value, str | Real):
        raise ValueError(
            f"A guess must be a class, as a text or a whole number, got {value!r}."
        )
    return value
