"""The events of a pool, and the one function that derives its state from them.

doc/storage_answers.inc says what each action means.
"""

import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from skadanorm._base.typing import Array
from skadanorm.labeling._evidence import RANDOM, Evidence

ANSWERS = "label", "confirm", "skip", "clear"


class Event(NamedTuple):
    """One line of the log. An answer has one row, and its label as `value`."""

    action: str
    rows: tuple[int, ...] = ()
    value: Any = None
    facts: Any = None  # the pool's `n_rows` then, and what else fixes an audit's model
    step: str = ""  # shared by the events of one call, which are undone together


class Answer(NamedTuple):
    """All that is known of a row. "clear" is the state of one never asked."""

    action: str
    label: Any = None


OPEN, SKIPPED = Answer("clear"), Answer("skip")


class Audit(NamedTuple):
    """Rows drawn at random, to test the model of the events before `place`."""

    start: Event
    place: int
    n_labels: int
    name: tuple[Any, ...]  # differs if those events turn out to be others
    drawn: dict[int, bool]  # in order; False for a row that was answered in any case
    renames: tuple[dict[Any, Any], ...] = ()  # since

    def pending(self, answers: dict[int, Answer]) -> list[int]:
        """Return the drawn rows that have no answer yet."""
        return [row for row in self.drawn if row not in answers]

    def sample(self, answers: dict[int, Answer]) -> list[int]:
        """Return the drawn rows up to the last that was asked about and answered.

        Those that were passed over belong to it, or the user would pick the sample.
        """
        rows = list(self.drawn)
        while rows and not (self.drawn[rows[-1]] and rows[-1] in answers):
            rows.pop()
        return rows


@dataclass
class State:
    """What events come to. Only `apply` and `join` change it, before it is shared."""

    n_rows: int
    answers: dict[int, Answer] = field(default_factory=dict)  # the latest last
    counts: Counter[Any] = field(default_factory=Counter)  # 0 for a class that is gone
    renames: list[dict[Any, Any]] = field(default_factory=list)  # each of all classes
    audits: list[Audit] = field(default_factory=list)
    n_others: int = 0  # answers since the last audit began, to rows that it lacks
    evidence: Evidence = field(default_factory=Evidence)

    def pending(self) -> Array:
        """Return the rows that the last audit has drawn, and that have no answer."""
        rows = self.audits[-1].pending(self.answers) if self.audits else []
        return np.array(rows, np.int64)

    def apply(self, event: Event, place: int) -> None:
        """Take in the event at this place of the log."""
        action, rows, value, facts, step = event
        if action in ANSWERS:
            self._answer(rows[0], Answer(action, value))
        elif action == "rename":
            self._rename(dict(value))
        elif action == "search" and rows and facts["n_rows"] == self.n_rows:
            self.evidence.offer(rows, value)
        elif action == "audit" and rows and facts["n_rows"] != 0:
            if "seed" in facts or not self._goes_on_in_version_1():
                self._draw(None)
                name = step, rows[0], len(self.answers), len(self.renames)
                self.audits.append(Audit(event, place, self.counts.total(), name, {}))
                self.n_others = 0
            self._draw(rows)
        elif action in ("draw", "end"):
            self._draw(rows or None, of=value)

    def join(self, later: "State") -> "State":
        """Take in the state of another file. Its answers count, but a label stays."""
        if later.audits:
            self._draw(None)
        owner, other = (later, self) if later.audits else (self, later)
        unasked = other.answers.keys() - owner.answers.keys()
        audits, n_others = self.audits + later.audits, owner.n_others + len(unasked)
        if audits:
            drawn = {
                r: flag and r not in unasked for r, flag in audits[-1].drawn.items()
            }
            audits[-1] = audits[-1]._replace(drawn=drawn)
        for row, answer in later.answers.items():
            if answer != SKIPPED or row not in self.answers:
                self._set(row, answer)
        self.audits, self.n_others = audits, n_others
        self.renames += later.renames
        self.evidence.join(later.evidence)
        return self

    def _answer(self, row: int, answer: Answer) -> None:
        before = self._set(row, answer)
        self.evidence.note(row, self.answers)
        is_same = answer.label is not None and answer.label == before.label
        if self.audits and row not in self.audits[-1].drawn and not is_same:
            self.n_others += 1

    def _set(self, row: int, answer: Answer) -> Answer:
        before = self.answers.pop(row, OPEN)
        if before.label is not None:
            self.counts[before.label] -= 1
        if answer != OPEN:
            self.answers[row] = answer
        if answer.label is not None:
            self.counts[answer.label] += 1
        return before

    def _rename(self, changed: dict[Any, Any]) -> None:
        names = {label: label for label in +self.counts} | changed
        counts: Counter[Any] = Counter()
        for label, count in self.counts.items():
            counts[names.get(label, label)] += count
        self.evidence.rename(names, self.counts, counts)
        self.counts = counts
        self.answers |= {
            row: Answer(action, changed[label])
            for row, (action, label) in self.answers.items()
            if label in changed
        }
        self.renames.append(names)
        self.audits = [a._replace(renames=(*a.renames, names)) for a in self.audits]

    def _draw(self, rows: tuple[int, ...] | None, of: str | None = None) -> None:
        """Add rows to the last audit. None gives up those that are still to come."""
        if not self.audits or of not in (None, self.audits[-1].start.step):
            return
        audit = self.audits.pop()
        if rows is None:
            drawn = {row: audit.drawn[row] for row in audit.sample(self.answers)}
        else:
            new = [row for row in rows if row not in audit.drawn]
            drawn = audit.drawn | {row: row not in self.answers for row in new}
        audit = audit._replace(drawn=drawn)
        if drawn:
            self.audits.append(audit)
        if audit.start.facts["n_rows"] == self.n_rows:
            self.evidence.offer(tuple(audit.pending(self.answers)), RANDOM)

    def _goes_on_in_version_1(self) -> bool:
        """The first version of the file left it to this rule when an audit begins."""
        if not self.audits or self.n_others:
            return False
        last = self.audits[-1]
        has_doubled = self.counts.total() >= 2 * last.n_labels
        return bool(last.pending(self.answers)) or not has_doubled


@dataclass(frozen=True, eq=False)
class Log:
    """Events, and their state. It is a value: threads and copies can share it."""

    events: tuple[Event, ...]
    state: State
    n_parts: int = 1  # the files that were put together, and have no "join" yet

    @classmethod
    def of(cls, events: Sequence[Event], n_rows: int) -> "Log":
        """Replay events."""
        parts = _parts(events, n_rows)
        return cls(tuple(events), reduce(State.join, parts), len(parts))

    def then(self, events: Sequence[Event]) -> "Log":
        """Return the log with new events at its end, which act on all of its parts."""
        if not events:
            return self
        join = [Event("join", value=self.n_parts)] * (self.n_parts > 1)
        whole = (*self.events, *join, *events)
        if join or any(event.action in ("undo", "begin") for event in events):
            return Log.of(whole, self.state.n_rows)
        state = State(**{name: copy(part) for name, part in vars(self.state).items()})
        for place, event in enumerate(events, len(self.events)):
            state.apply(event, place)
        return Log(whole, state)

    def missing_in(self, other: "Log") -> list[Event]:
        """Return the events that would give another log all that this one knows."""
        if not other.events or self._steps() & other._steps():
            had = {(e.step, e.action, e.rows) for e in other.events}
            return [e for e in self.events if (e.step, e.action, e.rows) not in had]
        # A cell that is run again repeats answers, which may have been corrected since.
        new = never_given(self.state.answers, other.events)
        if self._gists() <= other._gists():
            return as_step(answer_events(new))
        # Renames, audits and searches go with their own answers, as another file's do.
        old, now = self.state.answers, other.state.answers
        corrected = {
            r: now.get(r, OPEN) for r in old.keys() - new if old[r] != now.get(r)
        }
        own = self.then(as_step(answer_events(corrected)))
        return [Event("begin"), *own.events, Event("join", value=own.n_parts + 1)]

    def before(self, place: int, n_rows: int) -> State:
        """Return the state that the writer of an event saw.

        A rename that has been undone since is left out, or its names would be lost.
        """
        events = self.events[:place]
        renames = {event.step for event in events if event.action == "rename"}
        undos = [e for e in self.events if e.action == "undo" and e.value in renames]
        return _parts([*events, *undos], n_rows)[-1]

    def _steps(self) -> set[str]:
        return {event.step for event in self.events} - {""}

    def _gists(self) -> set[Any]:
        kinds = "rename", "search", "audit"
        return {
            (action, rows, value, facts and facts.get("seed"))
            for action, rows, value, facts, _ in self.events
            if action in kinds
        }


def as_step(events: Iterable[Event]) -> list[Event]:
    """Give events the name by which they can be undone."""
    step = secrets.token_hex(6)
    return [Event(*event[:-1], step) for event in events]


def answer_events(answers: dict[int, Answer]) -> list[Event]:
    """Return the events that give rows these answers."""
    return [Event(action, (row,), label) for row, (action, label) in answers.items()]


def search_event(rows: Iterable[int], label: Any, n_rows: int) -> Event:
    """Return the event of a search for this class that shows these rows."""
    return Event("search", tuple(rows), label, {"n_rows": n_rows})


def never_given(
    answers: dict[int, Answer], events: Iterable[Event]
) -> dict[int, Answer]:
    """Drop the answers that the events once gave, under any name of their class."""
    given: set[Any] = set()
    names: dict[Any, set[Any]] = {}  # all that a class is called from here on
    for action, rows, value, *_ in reversed([*events]):
        if action == "rename":
            names |= {old: {new, *names.get(new, ())} for old, new in value}
        elif action in ANSWERS:
            labels = value, *names.get(value, ())
            given |= {(rows[0], a, c) for a in (action, "label") for c in labels}
    return {row: each for row, each in answers.items() if (row, *each) not in given}


def renamed(labels: list[Any], renames: Iterable[dict[Any, Any]]) -> list[Any]:
    """Return what these classes are called after some renames."""
    for names in renames:
        labels = [names.get(label, label) for label in labels]
    return labels


def _parts(events: Sequence[Event], n_rows: int) -> list[State]:
    undone = {event.value for event in events if event.action == "undo"}
    parts = [State(n_rows)]
    for place, event in enumerate(events):
        if event.action == "begin":
            parts.append(State(n_rows))
        elif event.action == "join":
            parts[-event.value :] = [reduce(State.join, parts[-event.value :])]
        elif event.step not in undone:
            parts[-1].apply(event, place)
    return parts
