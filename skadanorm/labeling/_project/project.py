"""A labelling project: which row to show, and what each answer does."""

from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from skadanorm.labeling._project.answers_file import (
    OPEN,
    SKIPPED,
    Answer,
    Answered,
    AnswersFile,
    Drawn,
    Event,
    Renamed,
    check_label,
)
from skadanorm.labeling._project.ledger import Ledger
from skadanorm.labeling._project.planner import Plan, Planner, Proposal, Task
from skadanorm.labeling._project.rows import Rows, plain


class Card(NamedTuple):
    """The row on show. It never changes while it is, so Enter takes what was seen."""

    row: int
    answer: Answer
    proposal: Proposal | None
    search: Any  # the class whose search offered the row, or None
    turn: int  # differs for every showing

    @property
    def default(self) -> Any:
        """The label that Enter gives, or None."""
        if self.answer.label is None and self.proposal:
            return self.proposal.label
        return self.answer.label


class Step(NamedTuple):
    """How to undo one thing that the user did."""

    events: list[Event]
    card: Card | None


class Project:
    """A front end calls one action, then `advance`, and shows `card`."""

    def __init__(
        self, pool: Any, show: Any, path: Any = None, classes: Any = None
    ) -> None:
        self.pool, self.rows = pool, Rows(show, len(pool._learner.index))
        self.rows[0]  # a wrong kind of row fails now
        file = None if path is None else AnswersFile(path, self.rows)
        self.ledger = Ledger(pool, file, _read_classes(classes))
        self.task = Task("label")
        self.card: Card | None = None
        self.plan: Plan | None = None  # the latest for this task
        self.steps: list[Step] = []
        self._passed: set[int] = set()  # labels that the user would not judge
        self._planner, self._turns = Planner(), count()

    @property
    def counts(self) -> dict[Any, int]:
        """The number of labels of each class."""
        return self.ledger.tally.counts()

    @property
    def is_busy(self) -> bool:
        """Whether `advance` will have more to show."""
        return self._planner.is_busy

    @property
    def audit_rows(self) -> list[int]:
        """The rows that an audit has drawn, and that have no answer yet."""
        return self.pool._audits.pending(self.pool._learner.answers).tolist()

    def advance(self, *, wait: bool = False) -> None:
        """Show a row if none is, and plan the next. Only `wait` makes this block."""
        self._refresh()
        self._take(self._planner.collect(wait=False))
        while True:
            self.card = self.card or self._next_card()
            self._plan_ahead()
            if self.card or not (wait and self.is_busy):
                return
            self._take(self._planner.collect(wait=True))

    def answer(self, label: Any) -> None:
        """Label the row on show. A second look at a label confirms the outcome."""
        is_second = self._shown().answer.label is not None
        self._set(Answer("confirm" if is_second else "label", label))

    def skip(self) -> None:
        """Pass over the row on show. If it has a label, that stays."""
        card = self._shown()
        if card.answer.label is None:
            return self._set(SKIPPED)
        self._passed.add(card.row)
        self.steps.append(Step([], card))
        self.card = None

    def take_back(self) -> None:
        """Remove the label or the skip of the row on show."""
        self._set(OPEN)

    def undo(self) -> None:
        """Undo the last answer or renaming that is not yet undone."""
        if not self.steps:
            raise ValueError("There is nothing to undo.")
        events, card = self.steps[-1]
        self._record(events)
        self.steps.pop()
        if card:
            self._passed.discard(card.row)
            self.card = self._card(card.row, card.proposal, card.search)

    def revisit(self, row: int) -> None:
        """Show any row, to give it an answer or to change the one it has."""
        self.card = self._card(range(len(self.rows))[row])

    def rename(self, old: Any, new: Any) -> None:
        """Rename a class, or merge it into another."""
        if old == new:
            return
        back: list[Event] = [Renamed(new, old)]
        if new in self.counts:
            answers = self.ledger.tally.answers.items()
            back = [Answered(*item) for item in answers if item[1].label == old]
        self._record([Renamed(old, new)])
        self.steps.append(Step(back, None))

    def switch(self, mode: str, argument: Any = None) -> None:
        """Start on another task."""
        n_classes = sum(count > 0 for count in self.counts.values())
        if mode in ("check", "draw") and n_classes < 2:
            raise ValueError("That needs labels of two classes first.")
        if mode == "find" and argument is not None and not self.counts.get(argument):
            raise ValueError(f"Label one row as {argument!r} first, as an example.")
        self.task, self.plan, self.card = Task(mode, argument), None, None

    def search(self, words: str, limit: int) -> list[int]:
        """Return rows whose text or label has the words, the latest answers first."""
        answers, words = self.ledger.tally.answers, " ".join(words.casefold().split())
        if not words:
            return list(islice(reversed(answers), limit))
        texts = self.rows.folded_texts
        found = [
            row
            for row, (action, label) in reversed(answers.items())
            if words in texts[row]
            or words in ("skipped" if action == "skip" else str(label).casefold())
        ]
        others = (r for r, text in enumerate(texts) if words in text)
        found += islice((row for row in others if row not in answers), limit)
        return found[:limit]

    def label_from(self, name: str, *, ignore_case: bool = True) -> Any:
        """Return the class of this name, or a new one of the same type as the rest."""
        name = plain(name)
        classes = {str(label): label for label in self.counts}
        twins = [known for known in classes if known.casefold() == name.casefold()]
        if name in classes or (ignore_case and twins):
            return classes[name if name in classes else twins[0]]
        if not name:
            raise ValueError("A class needs a name.")
        kinds = set(map(type, classes.values()))
        if kinds == {bool}:
            if name.casefold() not in ("true", "false"):
                raise ValueError(f"The classes here are True and False, not {name!r}.")
            return name.casefold() == "true"
        if kinds & {int, float}:
            if not name.removeprefix("-").isdecimal():
                raise ValueError(f"The classes here are integers, and {name!r} is not.")
            return int(name)
        return name

    def shortcuts(self) -> dict[str, Any]:
        """Return the class that each number picks."""
        classes = {str(label): label for label in self.counts}
        starts = [name[0] for name in classes if name[:1].isdecimal()]
        if not starts:
            return {str(at): label for at, label in enumerate(classes.values(), 1)}
        # A digit that begins a name must mean that name.
        return {
            name: label for name, label in classes.items() if starts.count(name) == 1
        }

    def _shown(self) -> Card:
        if self.card is None:
            raise ValueError("No row is on show.")
        return self.card

    def _set(self, answer: Answer) -> None:
        card = self._shown()
        self._record([Answered(card.row, answer, card.search)])
        self.steps.append(Step([Answered(card.row, card.answer)], card))
        self.card = None

    def _record(self, events: list[Event]) -> None:
        self._check_size()
        if events:
            self.ledger.record(events)
        for event in events:
            if isinstance(event, Renamed) and self.task == ("find", event.old):
                self.task = Task("find", event.new)
                self.card = self.card and self.card._replace(
                    search=None if self.card.search is None else event.new
                )

    def _check_size(self) -> None:
        if len(self.pool._learner.index) != len(self.rows):
            raise ValueError(
                "The pool has been extended. Make a new widget, and show it all rows; "
                "the answers so far are kept."
            )

    def _refresh(self) -> None:
        self._check_size()
        self.ledger.refresh()
        card = self.card
        if card and (
            card.answer != self.ledger.answer_of(card.row)
            or (card.proposal and card.proposal.label not in self.counts)
        ):
            self.card = self._card(card.row, card.proposal, card.search)

    def _card(self, row: int, proposal: Any = None, search: Any = None) -> Card:
        # A proposal would pull an audit's answer towards the model that it tests.
        if proposal and (proposal.label not in self.counts or row in self.audit_rows):
            proposal = None
        answer = self.ledger.answer_of(row)
        search = search if answer == OPEN and self.counts.get(search) else None
        return Card(row, answer, proposal, search, next(self._turns))

    def _next_card(self) -> Card | None:
        if self.task.mode == "audit":
            return next((self._card(row) for row in self.audit_rows), None)
        if self.plan is None:
            return None
        wanted = "label" if self.task.mode == "check" else "clear"
        for row in self.plan.rows:
            if self.ledger.answer_of(row).action == wanted and row not in self._passed:
                return self._card(row, self.plan.proposals.get(row), self.task.argument)
        return None

    def _plan_ahead(self) -> None:
        plan, version = self.plan, self.ledger.version
        is_idle = self.task == ("find", None) or (
            self.card and self.task.mode == "audit"
        )
        is_used_up = plan and plan.rows and not self.card
        is_current = plan and plan.version == version and not is_used_up
        if self.is_busy or is_idle or is_current:
            return
        answers = self.ledger.tally.answers.items()
        checked = [row for row, answer in answers if answer.action == "confirm"]
        shown = self.card.row if self.card else None
        passed = frozenset(self._passed.union(checked))
        self._planner.start(self.pool, Plan(self.task, version), shown, passed)

    def _take(self, plan: Plan | None) -> None:
        if plan is None or plan.task != self.task:
            return
        if plan.task.mode != "draw":
            self.plan = plan
        elif plan.version == self.ledger.version:
            self.task = Task("audit")
            if plan.rows:
                self._record([Drawn(tuple(plan.rows))])
            else:
                self.ledger.notices.append(plan.problem or "No row is left to audit.")


def _read_classes(classes: Any) -> list[Any]:
    if isinstance(classes, str):
        raise TypeError(f"classes must be a list of labels, got {classes!r}.")
    labels = [] if classes is None else list(classes)
    labels = [each.item() if isinstance(each, np.generic) else each for each in labels]
    for label in labels:
        check_label(label)
    return labels
