"""The answers so far, kept the same in the pool and in the file."""

from collections import Counter
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np

from skadanorm.labeling._project.answers_file import (
    OPEN,
    SKIPPED,
    Answer,
    Answered,
    AnswersFile,
    Drawn,
    Event,
    Exported,
    Reading,
    Renamed,
    check_label,
)


@dataclass
class Tally:
    """What a sequence of events comes to."""

    answers: dict[int, Answer] = field(default_factory=dict)  # the latest last
    # In the order of their first use, so that their number keys stay; True for those
    # that the user has listed, which are offered even while they have no row.
    classes: dict[Any, bool] = field(default_factory=dict)

    def copy(self) -> "Tally":
        """Return a tally that can change apart from this one."""
        return Tally(self.answers.copy(), self.classes.copy())

    def take(self, event: Event) -> list[Answered]:
        """Count an event, and return the rows' answers that it sets."""
        if isinstance(event, Drawn | Exported):
            return []
        if isinstance(event, Answered):
            self.answers.pop(event.row, None)
            if event.answer != OPEN:
                self.answers[event.row] = event.answer
            if event.answer.label is not None:
                self.classes.setdefault(event.answer.label, False)
            return [event]
        classes, self.classes = self.classes, {}
        for label, is_listed in classes.items():
            label = event.new if label == event.old else label
            self.classes[label] = is_listed or self.classes.get(label, False)
        moved = {
            row: answer._replace(label=event.new)
            for row, answer in self.answers.items()
            if answer.label == event.old
        }
        self.answers.update(moved)
        return [Answered(*item) for item in moved.items()]

    def counts(self) -> dict[Any, int]:
        """Return the number of labels of each class that is on offer."""
        counts = Counter(answer.label for answer in self.answers.values())
        return {
            label: counts[label]
            for label, is_listed in self.classes.items()
            if is_listed or counts[label]
        }


class Ledger:
    """Writes each event to the file, and gives the pool what the file then says.

    So resuming, answering, and following another writer are one procedure. Every step
    works on copies, and changes the pool and the tally only once it has succeeded.
    """

    def __init__(self, pool: Any, file: AnswersFile | None, classes: list[Any]) -> None:
        self.pool, self.file = pool, file
        self.tally = Tally(classes=dict.fromkeys(classes, True))
        self.version = 0  # grows whenever the pool changes
        self.notices: list[str] = []
        self._content = b""
        self._attributes: dict[str, Any] = {}
        self.refresh()
        if file:
            file.append([])  # a path that cannot be written fails before any work

    def answer_of(self, row: int) -> Answer:
        """Return what is known of a row."""
        return self.tally.answers.get(row, OPEN)

    def record(self, events: list[Event]) -> None:
        """Save events and apply them. If the pool refuses one, none is saved."""
        self.refresh()
        tried = _replay(self.pool, self.tally.answers, self.tally, events)
        if self.file:
            self.file.append(events)
            self.refresh()
        else:
            self._commit(*tried)

    def adopt(self, answers: dict[int, Answer], *, is_export: bool = False) -> int:
        """Record what is new among answers from elsewhere, and return how many.

        In an export, that is what has been edited since the last one was written.
        """
        self.refresh()
        events = self.file.read(b"").events if self.file else []
        exports = [at for at, event in enumerate(events) if isinstance(event, Exported)]
        if is_export and exports:
            then = Tally()
            for event in events[: exports[-1]]:
                then.take(event)
            events = [Answered(*item) for item in then.answers.items()]
        events += [Answered(*item) for item in self.tally.answers.items()]
        new = _never_had(answers, Tally(), events)
        if new:
            self.record([Answered(*item) for item in new.items()])
        return len(new)

    def refresh(self) -> None:
        """Take in what other writers did to the file, and other code to the pool."""
        reading = self.file.read(self._content) if self.file else Reading(b"")
        # A pool replaces its attributes when it changes.
        is_touched = any(
            value is not self._attributes.get(name)
            for name, value in vars(self.pool).items()
        )
        if is_touched or reading.events or reading.is_rewritten:
            held = _answers_in(self.pool) if is_touched else self.tally.answers
            unsaved, tally = self._unsaved(held, reading), self.tally
            if reading.is_rewritten:
                tally = Tally(classes=tally.classes)
            replayed = _replay(self.pool, held, tally, reading.events + unsaved)
            if self.file and unsaved:
                self.file.append(unsaved)
            self._commit(*replayed)
        # The lines that were just appended are read again next time, to no effect.
        self._content = reading.content
        self._report(reading)

    def _unsaved(self, held: dict[int, Answer], reading: Reading) -> list[Event]:
        """Return the pool's answers that the file lacks."""
        known = self.tally.answers
        rows = sorted(known.keys() | held.keys()) if held is not known else []
        unsaved = {row: held.get(row, OPEN) for row in rows}
        unsaved = {row: new for row, new in unsaved.items() if new != known.get(row)}
        unsaved = _never_had(unsaved, self.tally, reading.events)
        if reading.is_rewritten:  # as by deleting it, or checking out an older one
            in_file = {e.row for e in reading.events if isinstance(e, Answered)}
            unsaved = {r: a for r, a in known.items() if r not in in_file} | unsaved
        return [Answered(*item) for item in unsaved.items()]

    def _commit(self, pool: Any, tally: Tally) -> None:
        vars(self.pool).update(vars(pool))
        self._attributes, self.tally = vars(self.pool).copy(), tally
        self.version += 1

    def _report(self, reading: Reading) -> None:
        name = self.file.path.name if self.file else ""
        if reading.bad_lines:
            lines = ", ".join(map(str, reading.bad_lines[:10]))
            self.notices.append(
                f"These lines of {name} cannot be read, and are passed over: {lines}."
            )
        if reading.absent_keys:
            self.notices.append(
                f"{name} also has answers to rows that are now missing or changed "
                f"({len(reading.absent_keys)}). They stay in the file, unused."
            )
        draws = [event for event in reading.events if isinstance(event, Drawn)]
        if draws and not draws[-1].rows:
            self.notices.append(
                "Rows were added or removed since the last audit, so it no longer "
                "counts. Its labels are kept."
            )


def _never_had(
    answers: dict[int, Answer], tally: Tally, events: list[Event]
) -> dict[int, Answer]:
    """Drop the answers that the events gave: they are older than the last event."""
    answers, tally = answers.copy(), tally.copy()
    for event in events:
        for row, had, _ in tally.take(event):
            weaker = had._replace(action="label") if had.action == "confirm" else had
            if answers.get(row) in (had, weaker):
                del answers[row]
    return answers


def _replay(
    pool: Any, held: dict[int, Answer], tally: Tally, events: Iterable[Event]
) -> tuple[Any, Tally]:
    """Return copies of the pool, whose answers are `held`, and the tally after events.

    A pool that is ahead of the tally, as when a cell is run again, has been through
    these renames and audits already, and only gets the answers that it lacks.
    """
    is_in_step = held == tally.answers
    writer, tally = _PoolWriter(copy(pool), held.copy()), tally.copy()
    if not is_in_step:
        writer.queue = dict.fromkeys(sorted(held.keys() | tally.answers.keys()))
    for event in events:
        if isinstance(event, Renamed) and is_in_step:
            writer.flush(tally)
            writer.rename(*event)
        elif isinstance(event, Renamed):
            renamed = [row for row, each in writer.queue.items() if each == event.old]
            writer.queue |= dict.fromkeys(renamed, event.new)
        elif isinstance(event, Drawn) and _can_audit(event, tally, writer, is_in_step):
            writer.flush(tally)
            writer.pool._audit_rows(np.array(event.rows))
            is_in_step = True
        for row, _, search in tally.take(event):
            if (
                search is not None
            ):  # else a correction keeps the row's place in a search
                writer.queue.pop(row, None)
            writer.queue.setdefault(row, search)
    writer.flush(tally)
    return writer.pool, tally


def _can_audit(
    draw: Drawn, tally: Tally, writer: "_PoolWriter", is_in_step: bool
) -> bool:
    """Whether a model can be made that has seen none of the drawn rows' labels."""
    seen = tally.answers if is_in_step else tally.answers | writer.held
    has_model = sum(count > 0 for count in tally.counts().values()) > 1
    return has_model and bool(draw.rows) and seen.keys().isdisjoint(draw.rows)


@dataclass
class _PoolWriter:
    """Hands answers to a pool in their order, but many in one call."""

    pool: Any
    held: dict[int, Answer]
    # Rows whose answers may differ, each with the class whose search offered it.
    queue: dict[int, Any] = field(default_factory=dict)

    def flush(self, tally: Tally) -> None:
        changes = [
            Answered(row, tally.answers.get(row, OPEN), search)
            for row, search in self.queue.items()
            if tally.answers.get(row, OPEN) != self.held.get(row, OPEN)
        ]
        runs = groupby(changes, lambda change: (change.answer.action, change.search))
        for (action, search), run in runs:
            answers = {row: answer for row, answer, _ in run}
            # The class is missing if the row that began the search has been corrected.
            if search in self.pool._learner.answers.classes.tolist():
                self.pool._offer_rows(np.array(list(answers)), search)
            self._set(action, answers)
        self.queue = {}

    def rename(self, old: Any, new: Any) -> None:
        rows = [row for row, answer in self.held.items() if answer.label == old]
        if rows:
            self.pool.rename({old: new})
        self.held |= {row: self.held[row]._replace(label=new) for row in rows}

    def _set(self, action: str, answers: dict[int, Answer]) -> None:
        pool, rows = self.pool, list(answers)
        before = {row: self.held.get(row, OPEN).action for row in rows}
        dropped = {"confirm": [], "label": ["confirm"]}.get(
            action, ["label", "confirm"]
        )
        if taken_back := [row for row in rows if before[row] in dropped]:
            marker = pool._learner.answers.marker(pool._learner.template.unlabeled)
            pool.add(taken_back, [marker] * len(taken_back))
        if action == "skip":
            pool.skip(rows)
        elif skipped := set(rows).intersection(pool.skipped_.tolist()):
            pool.unskip(sorted(skipped))
        if action in ("label", "confirm"):
            pool.add(rows, [answer.label for answer in answers.values()])
            if lost := set(rows).difference(pool._learner.answers.rows.tolist()):
                raise ValueError(
                    f"{answers[lost.pop()].label!r} marks unlabeled rows in this pool, "
                    "so it cannot be a class. Choose another name, or give the "
                    "estimator unlabeled=None."
                )
        if action == "confirm":
            pool.confirm(rows)
        self.held |= answers


def _answers_in(pool: Any) -> dict[int, Answer]:
    answers = pool._learner.answers
    for label in answers.classes.tolist():
        check_label(label)
    confirmed = set(answers.confirmed.tolist())
    return dict.fromkeys(answers.skipped.tolist(), SKIPPED) | {
        row: Answer("confirm" if row in confirmed else "label", label)
        for row, label in zip(
            answers.rows.tolist(), answers.labels.tolist(), strict=True
        )
    }
