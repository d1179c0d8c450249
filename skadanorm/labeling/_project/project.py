"""A labelling project: which row to show, and what each answer does."""

from concurrent.futures import Future
from itertools import count, islice
from typing import Any, NamedTuple

from skadanorm.labeling._answers import builtin
from skadanorm.labeling._copies import number_keys
from skadanorm.labeling._guesses import Guesses, key_of
from skadanorm.labeling._log import (
    OPEN,
    SKIPPED,
    Answer,
    Event,
    Log,
    answer_events,
    never_given,
    renamed,
    search_event,
)
from skadanorm.labeling._project.answers_file import AnswersFile, check_labels
from skadanorm.labeling._project.planner import DRAWS, Plan, Proposal, Task, start_plan
from skadanorm.labeling._rows import Rows, folded, plain


class Card(NamedTuple):
    """The row on show. It never changes while it is, so Enter takes what was seen."""

    row: int
    answer: Answer
    guess: Any
    proposal: Proposal | None
    task: Task | None  # that chose the row; None if the user did
    turn: int  # differs for every showing

    @property
    def default(self) -> Any:
        """The label that Enter gives, or None."""
        if self.answer.label is None and self.proposal:
            return self.proposal.label
        return self.answer.label


class Step(NamedTuple):
    """One thing that the user did, and what it did to the screen."""

    name: str  # in the log; empty if it wrote nothing
    card: Card | None
    renamed: tuple[Any, Any] | None = None  # the class that got a new name, and that


class Project:
    """A front end calls one action, then `advance`, and shows `card`.

    The answers are in the pool's log alone.
    """

    def __init__(
        self, pool: Any, show: Any, path: Any = None, classes: Any = None
    ) -> None:
        self.pool, self.rows = pool, Rows(show, len(pool._learner.index))
        self.rows.hidden = _guess_columns(self.rows, pool._learner.guesses)
        if isinstance(classes, str):
            raise TypeError(f"classes must be a list of labels, got {classes!r}.")
        self._listed = [
            *dict.fromkeys(map(builtin, [] if classes is None else classes))
        ]
        check_labels([*self._listed, *pool._log.state.counts])
        self._slots: list[Any] = []
        self.notices: list[str] = []
        if path is not None:
            pool._subscribe(AnswersFile(path, self.rows, self.notices))
        self.task = Task("audit" if self.audit_rows else "label")
        self.card: Card | None = None
        self.plan: Plan | None = None  # the latest for this task
        self.steps: list[Step] = []
        self._passed: set[int] = set()  # labels that the user would not judge
        self._planning: Future[Plan] | None = None
        self._turns = count()

    @property
    def version(self) -> Log:
        """What is equal for as long as the pool has not changed."""
        return self.pool._log

    @property
    def answers(self) -> dict[int, Answer]:
        """The rows that have an answer, the latest last."""
        return self.version.state.answers

    @property
    def slots(self) -> list[Any]:
        """The classes on offer. Each keeps its place, with None where one is gone."""
        state = self.version.state
        listed = renamed(self._listed, state.renames)
        keys, found = {*map(key_of, listed)}, {*self.pool._learner.guessed} - {None}
        guessed = sorted(label for label in found if key_of(label) not in keys)
        offered = dict.fromkeys(map(builtin, [*listed, *guessed, *+state.counts]))
        self._slots += [label for label in offered if label not in self._slots]
        return [label if label in offered else None for label in self._slots]

    @property
    def counts(self) -> dict[Any, int]:
        """The number of labels of each class that is on offer."""
        counts = self.version.state.counts
        return {label: counts[label] for label in self.slots if label is not None}

    @property
    def by_name(self) -> dict[str, Any]:
        """The classes on offer, by the names that they show."""
        return {str(label): label for label in self.counts}

    @property
    def is_busy(self) -> bool:
        """Whether `advance` will have more to show."""
        return self._planning is not None

    @property
    def audit_rows(self) -> list[int]:
        """The rows that an audit has drawn, and that have no answer yet."""
        return self.version.state.pending().tolist()

    def answer_of(self, row: int) -> Answer:
        """Return what is known of a row."""
        return self.answers.get(row, OPEN)

    def advance(self, *, wait: bool = False) -> None:
        """Show a row if none is, and plan the next. Only `wait` makes this block."""
        self.refresh()
        self._collect(wait=False)
        while True:
            self.card = self.card or self._next_card()
            self._plan_ahead()
            if self.card or not (wait and self.is_busy):
                return
            self._collect(wait=True)

    def answer(self, label: Any) -> None:
        """Label the row on show. That confirms a label that is checked, or repeated."""
        card = self._shown()
        self.pool._check_names([*+self.version.state.counts, label])
        is_check = card.task == Task("check") and card.answer.label is not None
        is_second = is_check or card.answer.label == label
        self._set(Answer("confirm" if is_second else "label", label))

    def skip(self) -> None:
        """Pass over the row on show. If it has a label, that stays."""
        card = self._shown()
        if card.answer.label is None:
            return self._set(SKIPPED)
        self._passed.add(card.row)
        self.steps.append(Step("", card))
        self.card = None

    def take_back(self) -> None:
        """Remove the label or the skip of the row on show."""
        self._set(OPEN)

    def undo(self) -> None:
        """Undo the last answer or renaming that is not yet undone."""
        if not self.steps:
            raise ValueError("There is nothing to undo.")
        name, card, names = self.steps[-1]
        self._record([Event("undo", value=name)] if name else [])
        self.steps.pop()
        if card:
            self._passed.discard(card.row)
            self.card = self._card(card.row, card.task, card.proposal)
        if names:
            self._follow(*reversed(names))

    def revisit(self, row: int) -> None:
        """Show any row, to give it an answer or to change the one it has."""
        self.card = self._card(range(len(self.rows))[row])

    def rename(self, old: Any, new: Any) -> None:
        """Rename a class, or merge it into another."""
        counts = self.counts
        if old != new:
            self.pool._check_names([*counts.keys() - {old}, new])
            name = self._record([self.pool._learner.renaming({old: new})])
            self.steps.append(Step(name, None, None if new in counts else (old, new)))
            self._follow(old, new, is_merge=new in counts)

    def end_audit(self) -> None:
        """Give up the audit's remaining rows, and go to its report."""
        audits = self.version.state.audits[-1:]
        self._record([Event("end", value=audit.start.step) for audit in audits])
        self.switch("report")

    def adopt(self, answers: dict[int, Answer], *, is_export: bool = False) -> int:
        """Record what is new among answers from elsewhere, and return how many.

        In an export, that is what has been edited since the last one was written. From
        any other source, it is only answers to rows that have none.
        """
        events = self.version.events
        exports = [at for at, event in enumerate(events) if event.action == "export"]
        if is_export and exports:
            then = self.version.before(exports[-1], len(self.rows)).answers
            new = never_given(
                answers, [*answer_events(then), *answer_events(self.answers)]
            )
        else:
            new = never_given(answers, events)
        if not is_export and (n_kept := len(new.keys() & self.answers.keys())):
            new = {row: new[row] for row in new if row not in self.answers}
            self.notices.append(f"Your answers stay where labels differ: {n_kept}.")
        self._record(answer_events(new))
        return len(new)

    def note_export(self) -> None:
        """Note that the labels were written to a table, whose edits can now be told."""
        self._record([Event("export")])

    def refresh(self) -> None:
        """Take in what other writers did to the file, and other code to the pool."""
        self._record([])
        if card := self.card:
            now = self._card(card.row, card.task, card.proposal)
            self.card = card if now._replace(turn=card.turn) == card else now

    def switch(self, mode: str, argument: Any = None) -> None:
        """Start on another task."""
        classes = self.pool.classes_ if mode in DRAWS else +self.version.state.counts
        if mode in ("check", *DRAWS) and len(classes) < 2:
            raise ValueError("That needs labels of two classes first.")
        if mode == "find" and argument is not None:
            if not self.counts.get(argument):
                raise ValueError(f"Label one row as {argument!r} first, as an example.")
            self.pool._texts = number_keys(self.rows.keys)  # to serve repeated texts
            self._record([search_event([], argument, len(self.rows))])
        self.task, self.plan, self.card = Task(mode, argument), None, None

    def search(self, words: str, limit: int) -> list[int]:
        """Return rows whose text or label has the words, the latest answers first."""
        answers, words = self.answers, folded(plain(words))
        if not words:
            return list(islice(reversed(answers), limit))
        texts = self.rows.folded_texts
        found = [
            row
            for row, (action, label) in reversed(answers.items())
            if words in texts[row]
            or words in ("skipped" if action == "skip" else folded(str(label)))
        ]
        others = (r for r, text in enumerate(texts) if words in text)
        found += islice((row for row in others if row not in answers), limit)
        return found[:limit]

    def label_from(self, name: str, *, ignore_case: bool = True) -> Any:
        """Return the class of this name, or a new one of the same type as the rest."""
        name, classes = plain(name), self.by_name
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
        classes = self.by_name
        starts = [name[0] for name in classes if name[:1].isdecimal()]
        if not starts:
            return {str(at): c for at, c in enumerate(self.slots, 1) if c is not None}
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
        events = answer_events({card.row: answer})
        sought = card.task and card.task.argument
        if card.answer == OPEN and self.counts.get(sought):
            events.insert(0, search_event([card.row], sought, len(self.rows)))
        self.steps.append(Step(self._record(events), card))
        self.card = None

    def _record(self, events: list[Event]) -> str:
        with self.pool._writing():
            if self.version.state.n_rows != len(self.rows):
                raise ValueError(
                    "The pool has been extended. Make a new widget, and show it all "
                    "rows; the answers so far are kept."
                )
            return self.pool._record(events)

    def _follow(self, old: Any, new: Any, is_merge: bool = False) -> None:
        """Let a class's place and its search go on under another name."""
        if not is_merge:
            self._slots = renamed(self._slots, [{old: new, new: None}])
        if self.task == ("find", old):
            self.task, self.plan, self.card = Task("find", new), None, None

    def _card(
        self, row: int, task: Task | None = None, proposal: Proposal | None = None
    ) -> Card:
        # A guess or a proposal would pull an audit's answer towards what it tests.
        is_drawn = any(row in audit.drawn for audit in self.version.state.audits)
        if is_drawn or self.task.mode in ("audit", *DRAWS):
            guess = proposal = None
        else:
            guess = self._on_offer(self.pool.guesses_[row])
        if proposal:
            label = self._on_offer(proposal.label)
            proposal = None if label is None else proposal._replace(label=label)
        return Card(row, self.answer_of(row), guess, proposal, task, next(self._turns))

    def _on_offer(self, label: Any) -> Any:
        """Return a class as it is offered, which its guesses may spell otherwise."""
        if label is None or label in self.counts:
            return label
        return {key_of(each): each for each in self.counts}.get(key_of(label))

    def _next_card(self) -> Card | None:
        if self.task.mode == "audit":
            return next((self._card(row) for row in self.audit_rows), None)
        if self.plan is None:
            return None
        for row in self.plan.rows:
            action = self.answer_of(row).action
            is_due = action == "label" and row not in self._passed
            if is_due if self.task.mode == "check" else action == "clear":
                return self._card(row, self.task, self.plan.proposals.get(row))
        return None

    def _plan_ahead(self) -> None:
        card, task = self.card, self.task
        is_idle = task == ("find", None) or (card and task.mode == "audit")
        is_current = self.plan and self.plan.version == self.version
        if not (self.is_busy or is_idle or is_current):
            self._planning = start_plan(self.pool, task, card.row if card else None)

    def _collect(self, *, wait: bool) -> None:
        if self._planning is None or not (wait or self._planning.done()):
            return
        planning, self._planning = self._planning, None
        if (plan := planning.result()).task != self.task:
            return
        if plan.task.mode not in DRAWS:
            self.plan = plan
        elif plan.version == self.version:
            self.task = Task("audit")
            if plan.rows:
                self.pool.audit(plan.task.argument, new=plan.task.mode == "redraw")
            else:
                self.notices.append(plan.problem or "No row is left to audit.")


def _guess_columns(rows: Rows, guesses: Guesses) -> set[str]:
    """Return the columns that hold the guesses, which would show them in an audit."""
    first, has_any = rows[0], guesses.of_rows.max() >= 0  # a wrong kind of row fails
    names = {*dict(first)} if has_any and isinstance(first, list) else set()
    for row, at in enumerate(guesses.of_rows.tolist()):
        if names and at >= 0 and isinstance(cells := rows[row], list):
            names &= {name for name, cell in cells if key_of(cell) == guesses.keys[at]}
    return names
