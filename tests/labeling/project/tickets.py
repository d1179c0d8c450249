"""Sixty texts in three plain classes, each with its own features."""

from copy import copy
from functools import cache

import numpy as np

from skadanorm.labeling._project.project import Project

from ..data import blobs, small_pool

X, CODES = blobs([20, 20, 20])
TRUTH = np.array(["billing", "bug", "shipping"])[CODES].tolist()
TEXTS = [f"{label} ticket {row}" for row, label in enumerate(TRUTH)]
ALL = tuple(range(len(TEXTS)))


@cache
def _empty_pool(order, seed):
    return small_pool(X[list(order)], seed=seed)


def new_pool(order=ALL, seed=0):
    return copy(_empty_pool(tuple(order), seed))


def open_project(path, order=ALL, seed=0, **options):
    """A new pool of these rows, as after a restart."""
    return Project(new_pool(order, seed), [TEXTS[r] for r in order], path, **options)


def give(project, row, label):
    project.revisit(row)
    project.answer(label)


def answer_truly(project, n):
    """Answer the next rows, and return their cards."""
    cards = []
    for _ in range(n):
        project.advance(wait=True)
        cards.append(project.card)
        project.answer(project.rows[project.card.row].split()[0])
    return cards


def labels_of(project):
    """What the pool holds, by text."""
    labels = enumerate(project.pool.y_.tolist())
    return {project.rows[row]: label for row, label in labels if isinstance(label, str)}
