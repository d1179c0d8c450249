"""What the model makes of a log's state."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from sklearn.exceptions import NotFittedError

from skadanorm._base.typing import Array
from skadanorm.labeling._answers import Answers
from skadanorm.labeling._log import State
from skadanorm.labeling._model import BudgetedS3VMClassifier, Conditioned, Index
from skadanorm.labeling._template import with_renamed_classes

DRY_RUN = 20  # answers without a find, from which on a search also looks further off


@dataclass(frozen=True)
class Learner:
    """A function of its fields alone, which keeps what it has worked out."""

    template: BudgetedS3VMClassifier  # as it was given, before any rename
    index: Index
    sizes: list[int]  # the number of rows at first, and after each `extend`
    seed: int
    state: State

    def at(self, state: State, sizes: list[int], seed: int) -> "Learner":
        """Return the learner of another state, as a pool with that past had it."""
        index, X = self.index, self.index.X
        if (sizes, seed) != (self.sizes, self.seed):
            index = Index.of(X[: sizes[0]], self.template, seed)
            for end in sizes[1:]:
                index = index.extended(X[len(index) : end], self.template, seed)
        return replace(self, index=index, sizes=sizes, seed=seed, state=state)

    def is_of(self, state: State) -> bool:
        """Whether another state gives the same model, as after a search or a draw."""
        return (state.answers, state.renames) == (
            self.state.answers,
            self.state.renames,
        )

    @cached_property
    def answers(self) -> Answers:
        """The state's answers, as arrays."""
        return Answers(self.state.answers)

    def suggest(self, n: int, reserved: Array) -> Array:
        """Return up to n open rows that teach most; `reserved` ones come last."""
        return self._conditioned.suggest(n, self.answers.skipped, reserved)

    def find(self, n: int, code: int, reserved: Array) -> Array:
        """Return the open rows most likely of a class; `reserved` ones come last."""
        latest = np.array([*self.state.answers][-DRY_RUN:])
        is_dry = code not in self.answers.codes_at(latest)
        return self._conditioned.find(n, code, self.answers.skipped, reserved, is_dry)

    @cached_property
    def suspicions(self) -> Array:
        """The probability that each label is wrong, in the order of `answers.rows`."""
        return self._conditioned.suspicions()

    @cached_property
    def estimator(self) -> BudgetedS3VMClassifier:
        """The fitted model. Hand out only copies of it."""
        classes = self.answers.classes
        if len(classes) < 2:
            raise NotFittedError(
                "A model needs labels of at least two classes, and the pool has "
                f"{len(classes)}. Call rows = pool.suggest(n), label them, and pass "
                "them to pool.add(rows, labels)."
            )
        template = reduce(with_renamed_classes, self.state.renames, self.template)
        return self._conditioned.classifier(template, classes)

    @property
    def is_solved(self) -> bool:
        """Whether `estimator` is at hand."""
        return "estimator" in self.__dict__

    @cached_property
    def _conditioned(self) -> Conditioned:
        answers = self.answers
        return Conditioned(
            self.index, answers.rows, answers.codes, answers.is_confirmed, self.seed
        )
