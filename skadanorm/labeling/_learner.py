"""What the model makes of the answers so far."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from skadanorm._base.storage import Record
from skadanorm._base.threads import single_threaded_scipy
from skadanorm._base.typing import Array, Matrix
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm._s3vm.model.settings import read_settings
from skadanorm.labeling import _index
from skadanorm.labeling._answers import Answers
from skadanorm.labeling._estimator import fitted
from skadanorm.labeling._review import Review
from skadanorm.labeling._selection import choose_rows


@dataclass(frozen=True)
class Index:
    """The pool's rows, as numbers, and the work on them that needs no label."""

    sketch: _index.Index
    cells: _index.Cells

    @classmethod
    def of(cls, X: Matrix, template: BudgetedS3VMClassifier, seed: int) -> "Index":
        """Sketch rows that have passed `check_features`."""
        sketch = _index.Index.of(X, read_settings(template), seed, template.n_jobs)
        return cls(sketch, _index.Cells.of(sketch, template.n_jobs))

    @property
    def X(self) -> Matrix:
        """The rows."""
        return self.sketch.X

    def __len__(self) -> int:
        return len(self.sketch)

    def extended(
        self, X: Matrix, template: BudgetedS3VMClassifier, seed: int
    ) -> "Index":
        """Return the index with these rows after the others."""
        join = sp.vstack if sp.issparse(self.X) else np.vstack
        X = X.toarray() if sp.issparse(X) and not sp.issparse(self.X) else X
        X = sp.csr_matrix(X) if sp.issparse(self.X) else X
        return self.of(join([self.X, X]), template, seed)

    def to_record(self) -> Record:
        """Return the keys `index` and `cells` of a stored pool."""
        return {"index": self.sketch.to_record(), "cells": vars(self.cells).copy()}

    @classmethod
    def from_record(cls, stored: Record, template: BudgetedS3VMClassifier) -> "Index":
        """Undo `to_record`, given a whole stored pool."""
        sketch = _index.Index.from_record(stored["index"], read_settings(template))
        return cls(sketch, _index.Cells(**stored["cells"]))


@dataclass(frozen=True)
class Learner:
    """A function of its fields alone, which keeps what it has worked out."""

    template: BudgetedS3VMClassifier
    index: Index
    answers: Answers
    seed: int

    @single_threaded_scipy()
    def suggest(self, n: int, reserved: Array) -> Array:
        """Return up to n open rows that teach most; `reserved` ones come last."""
        index = self.index
        return choose_rows(
            index.sketch, index.cells, self.answers, reserved, n, self.seed
        )

    def find(self, n: int, code: int, reserved: Array) -> Array:
        """Return the open rows most likely of a class; `reserved` ones come last."""
        rows = np.setdiff1d(np.arange(len(self.index)), self.answers.asked)
        X, answers = self.index.X, self.answers
        if len(answers.classes) < 2:
            scores: Any = np.ravel(X @ np.ravel(X[answers.rows].mean(axis=0)))
        else:
            expansion = self.estimator._expansion()
            logs = expansion.calibration.log_probabilities(expansion.scores(X, None))
            scores = logs[:, code]
        return rows[np.lexsort((-scores[rows], np.isin(rows, reserved)))][:n]

    @cached_property
    @single_threaded_scipy()
    def suspicions(self) -> Array:
        """The probability that each label is wrong, in the order of `answers.rows`."""
        values = expit(Review.of(self.index.sketch, self.answers).suspicions())
        return np.where(np.isin(self.answers.rows, self.answers.confirmed), 0, values)

    @cached_property
    def estimator(self) -> BudgetedS3VMClassifier:
        """The fitted model. It needs labels of two classes."""
        return fitted(self.template, self.index.sketch, self.answers, self.seed)

    @property
    def is_solved(self) -> bool:
        """Whether `estimator` is at hand."""
        return "estimator" in self.__dict__
