"""What the model makes of a log."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import islice
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from skadanorm import BudgetedS3VMClassifier
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import for_checked_features
from skadanorm._data.labels import UNLABELED
from skadanorm.labeling._answers import Answers, check_classes
from skadanorm.labeling._guesses import Guesses, key_of
from skadanorm.labeling._log import Audit, Event, Log
from skadanorm.labeling._model.conditioned import Conditioned
from skadanorm.labeling._model.guessed import Guessed
from skadanorm.labeling._model.index import Index
from skadanorm.labeling._model.smoothing import Smoother
from skadanorm.labeling._models import probability_blocks
from skadanorm.labeling._template import with_renamed_classes

DRY_RUN = 20  # answers without a find, from which on a search also looks further off


@dataclass(frozen=True)
class Learner:
    """A function of its fields alone, which keeps what it has worked out."""

    template: BudgetedS3VMClassifier  # as it was given, before any rename
    index: Index
    sizes: list[int]  # the number of rows at first, and after each `extend`
    seed: int
    log: Log
    guesses: Guesses
    # By the size of a first draw, which a planner makes on a copy of the pool first.
    subjects: dict[int, Any] = field(default_factory=dict, init=False)

    def before(self, audit: Audit) -> "Learner":
        """Return the learner as a pool had it when this audit began."""
        facts, index, X = audit.start.facts, self.index, self.index.X
        sizes = facts.get("sizes", [facts["n_rows"]])
        seed = facts.get("seed", self.seed)
        if (sizes, seed) != (self.sizes, self.seed):
            index = Index.of(X[: sizes[0]], self.template, seed)
            for end in sizes[1:]:
                index = index.extended(X[len(index) : end], self.template, seed)
        guesses = self.guesses.first(len(index))
        if not facts.get("has_guesses"):
            guesses = Guesses.of(None, len(index), None)
        log = Log((), self.log.before(audit.place, len(index)))
        return Learner(self.template, index, sizes, seed, log, guesses)

    def following(self, log: Log) -> "Learner":
        """Return the learner of a later log, or raise if its labels do not fit."""
        if log is self.log:
            return self
        learner, old, new = replace(self, log=log), self.log.state, log.state
        if (old.answers, old.renames) == (new.answers, new.renames):
            vars(learner).update(vars(self), log=log)  # as after a search or a draw
        labels = [*+new.counts]
        check_classes(labels, self.template.unlabeled, np.array(labels))
        self.guesses.classes(labels, new.renames)
        return learner

    def extended(self, X: Matrix, events: list[Event], guesses: Guesses) -> "Learner":
        """Return the learner of more rows, given their labels and guesses."""
        index = self.index.extended(X, self.template, self.seed)
        log = Log.of(self.log.events, len(index))
        sizes, guesses = [*self.sizes, len(index)], self.guesses.then(guesses)
        learner = replace(self, index=index, sizes=sizes, log=log, guesses=guesses)
        return learner.following(log.then(events))

    @cached_property
    def answers(self) -> Answers:
        """The state's answers, as arrays."""
        return Answers(self.log.state.answers)

    @cached_property
    def guessed(self) -> list[Any]:
        """Today's class of each of `guesses.values`, or None."""
        labels, renames = self.answers.classes.tolist(), self.log.state.renames
        return self.guesses.classes(labels, renames)

    @property
    def has_guesses(self) -> bool:
        """Whether a row's guess names a class."""
        return any(label is not None for label in self.guessed)

    @cached_property
    def classes(self) -> Array:
        """The classes of the labels and of the guesses, sorted."""
        labeled = self.answers.classes
        guessed = {*self.guessed} - {None, *labeled.tolist()}
        return np.array(sorted([*labeled, *guessed])) if guessed else labeled

    @cached_property
    def codes(self) -> Array:
        """Each label of `answers.rows`, as a position in `classes`."""
        return self.answers.codes_at(self.answers.rows, self.classes.tolist())

    @cached_property
    def guess_codes(self) -> Array:
        """Each row's guess, as a position in `classes`."""
        codes = {label: code for code, label in enumerate(self.classes.tolist())}
        return self.guesses.by_row([codes.get(c, UNLABELED) for c in self.guessed])

    def renaming(self, names: dict[Any, Any]) -> Event:
        """Return a rename's event. It lists the classes that only the guesses have."""
        known = {*map(key_of, [*names, *self.answers.classes.tolist()])}
        others = {c: c for c in self.classes.tolist() if key_of(c) not in known}
        return Event("rename", value=tuple((others | names).items()))

    def suggest(self, n: int, reserved: Array) -> Array:
        """Return up to n open rows that teach most; `reserved` ones come last."""
        return self._conditioned.suggest(n, self.answers.skipped, reserved)

    def find(self, n: int, label: Any, reserved: Array) -> Array:
        """Return the open rows most likely of a class; `reserved` ones come last."""
        latest = islice(reversed(self.log.state.answers.values()), DRY_RUN)
        is_dry = all(answer.label != label for answer in latest)
        code = self.classes.tolist().index(label)
        return self._conditioned.find(n, code, self.answers.skipped, reserved, is_dry)

    @cached_property
    def suspicions(self) -> Array:
        """The probability that each label is wrong, in the order of `answers.rows`."""
        return self._conditioned.suspicions()

    @cached_property
    def estimator(self) -> BudgetedS3VMClassifier:
        """The fitted model. Hand out only copies of it."""
        self._check_classes()
        template = reduce(with_renamed_classes, self.log.state.renames, self.template)
        return self._conditioned.classifier(template, self.classes)

    def probabilities(self, rows: Array) -> Array:
        """Return these rows' probabilities, with their guesses heeded."""
        self._check_classes()
        if isinstance(self._conditioned, Guessed):
            return self._conditioned.probabilities(rows)
        model = for_checked_features(self.estimator)
        return np.vstack([*probability_blocks(model, self.index.X, rows)])

    def _check_classes(self) -> None:
        if len(self.classes) < 2:
            raise NotFittedError(
                "A model needs labels of at least two classes, and the pool has "
                f"{len(self.classes)}. Call rows = pool.suggest(n), label them, and "
                "pass them to pool.add(rows, labels)."
            )

    @cached_property
    def _conditioned(self) -> Conditioned:
        answers, n_classes = self.answers, len(self.classes)
        given = self.index, answers.rows, self.codes, answers.is_confirmed, self.seed
        if not self.has_guesses or n_classes < 2:
            return Conditioned(*given)
        cache, key = self.guesses.cache, (*self.guessed, *self.classes.tolist())
        if (smoother := cache.get(key)) is None:
            codes = self.guess_codes.copy()
            codes[self.guesses.unseen] = UNLABELED
            smoother = Smoother.of(self.index, codes, n_classes, self.seed)
            cache.clear()
            cache[key] = smoother
        return Guessed(*given, smoother)
