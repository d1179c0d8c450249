"""Small pools whose right answers are known."""

import copy
from types import SimpleNamespace

import numpy as np

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool
from skadanorm.labeling._guesses import Guesses
from skadanorm.labeling._learner import Learner
from skadanorm.labeling._log import Log


def blobs(sizes, *, spread=1.0, n_features=8, seed=0):
    """Shuffled clusters, one a class, whose centres are 10 apart."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centers = np.eye(n_features) * 10 / np.sqrt(2)
    return centers[y] + spread * rng.normal(size=(len(y), n_features)), y


def small_pool(X, y=None, seed=0, guesses=None, **params):
    defaults = {"budget_unlabeled": 200, "metric": "euclidean"}
    estimator = BudgetedS3VMClassifier(**defaults | params)
    return LabelPool(X, y, guesses=guesses, estimator=estimator, random_state=seed)


def label_rounds(pool, y, n_rounds, batch):
    """Answer the suggestions truly, and return them."""
    asked = []
    for _ in range(n_rounds):
        rows = pool.suggest(batch)
        pool.add(rows, y[rows])
        asked.extend(rows)
    return np.array(asked)


class Scripted:
    """A model that reads its probabilities off the row, so a test can make it bad."""

    def __init__(self, n_classes):
        self.classes_ = np.arange(n_classes)

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return X.argmax(axis=1)


class ScriptedLearner(Learner):
    """Stands in for the pool's learner, so that a simulation solves nothing."""

    @property
    def estimator(self):
        return Scripted(self.index.X.shape[1])

    def find(self, n, label, reserved):
        order = np.argsort(-self.index.X[:, label], kind="stable")
        return order[~np.isin(order, np.append(self.answers.asked, reserved))][:n]


class Rows(SimpleNamespace):
    def __len__(self):
        return len(self.X)


_EMPTY = small_pool(np.eye(3))


def scripted_pool(probabilities, y, seed=0):
    """A pool whose model says this of the rows, begun with a label of each class."""
    pool, firsts = copy.copy(_EMPTY), np.unique(y, return_index=True)[1]
    log, template = Log.of([], len(y)), pool._learner.template
    pool._learner = ScriptedLearner(
        template,
        Rows(X=probabilities),
        [len(y)],
        seed,
        log,
        Guesses.of(None, len(y), None),
    )
    return pool.add(firsts, y[firsts])
