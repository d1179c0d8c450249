"""What the model makes of the answers so far."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skadanorm._base.typing import Array
from skadanorm.labeling._answers import Answers
from skadanorm.labeling._model import BudgetedS3VMClassifier, Conditioned, Index


@dataclass(frozen=True)
class Learner:
    """A function of its fields alone, which keeps what it has worked out."""

    template: BudgetedS3VMClassifier
    index: Index
    answers: Answers
    seed: int

    def suggest(self, n: int, reserved: Array) -> Array:
        """Return up to n open rows that teach most; `reserved` ones come last."""
        return self._conditioned.suggest(n, self.answers.skipped, reserved)

    def find(self, n: int, code: int, reserved: Array) -> Array:
        """Return the open rows most likely of a class; `reserved` ones come last."""
        return self._conditioned.find(n, code, self.answers.skipped, reserved)

    @cached_property
    def suspicions(self) -> Array:
        """The probability that each label is wrong, in the order of `answers.rows`."""
        return self._conditioned.suspicions()

    @cached_property
    def estimator(self) -> BudgetedS3VMClassifier:
        """The fitted model. It needs labels of two classes."""
        return self._conditioned.classifier(self.template, self.answers.classes)

    @property
    def is_solved(self) -> bool:
        """Whether `estimator` is at hand."""
        return "estimator" in self.__dict__

    @cached_property
    def _conditioned(self) -> Conditioned:
        answers = self.answers
        is_confirmed = np.isin(answers.rows, answers.confirmed)
        return Conditioned(
            self.index, answers.rows, answers.codes, is_confirmed, self.seed
        )
