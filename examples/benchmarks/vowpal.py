"""Vowpal Wabbit's default learner, in one pass with the logistic loss."""

import numpy as np


def features(row):
    return "| " + " ".join(f"{j}:{row[j]:.7g}" for j in np.flatnonzero(row))


class VowpalWabbit:
    def fit(self, X, y):
        from vowpalwabbit import Workspace

        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 2:
            options, labels = "--link logistic", 2 * codes - 1
        else:
            options, labels = f"--oaa {len(self.classes_)} --probabilities", codes + 1
        self.workspace_ = Workspace(f"--quiet --loss_function logistic {options}")
        for row, label in zip(X, labels, strict=True):
            self.workspace_.learn(f"{label} {features(row)}")
        return self

    def predict_proba(self, X):
        shares = np.array([self.workspace_.predict(features(row)) for row in X])
        if shares.ndim == 1:
            return np.column_stack([1 - shares, shares])
        return shares / shares.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
