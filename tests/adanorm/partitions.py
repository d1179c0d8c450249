"""A stand-in for a cluster, which keeps its partitions in this process."""

import functools
import pickle

import numpy as np
from sklearn.base import clone

from skadanorm._distributed.adanorm import check_distributable, fit_partitions


class LocalPartitions:
    def __init__(self, X, codes, weights, parts):
        self.parts = [(X[part], codes[part], weights[part]) for part in parts]
        self.class_totals = np.bincount(codes, weights)
        self.n_rows, self.n_features = X.shape
        self.messages = []  # the largest of each pass

    def map_reduce(self, mapper, reducer, *args):
        sent = pickle.dumps((mapper, args))
        results = [mapper(i, *part, *args) for i, part in enumerate(self.parts)]
        assert pickle.dumps((mapper, args)) == sent
        sizes = [len(pickle.dumps(result)) for result in results]
        self.messages.append(max(len(sent), *sizes))
        return functools.reduce(reducer, results)


def fit_on_parts(estimator, X, y, parts, weights=None):
    """Return a fitted clone, and the partitions that it was fitted on."""
    model = clone(estimator)
    check_distributable(model)
    model.classes_, codes = np.unique(y, return_inverse=True)
    model.n_features_in_ = X.shape[1]
    weights = np.ones(len(y)) if weights is None else weights
    partitions = LocalPartitions(X, codes.astype(np.int32), weights, parts)
    vars(model).update(fit_partitions(model, partitions))
    return model, partitions
