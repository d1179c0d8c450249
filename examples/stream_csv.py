"""
Stream a CSV file with blank labels
===================================

``partial_fit`` learns from a file chunk by chunk, in memory that the budgets bound.
Rows with an empty label cell are unlabeled, and a chunk need not hold any label.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from skadanorm import BudgetedS3VMClassifier
from skadanorm.model_selection import mask_labels

NAMES = "zero one two three four five six seven eight nine"
classes = np.array(NAMES.split())
X, digits = load_digits(return_X_y=True, as_frame=True)
X, X_test, y, y_test = train_test_split(X, classes[digits], random_state=0)

# Labeling starts late: the first 400 rows have no label, and 80 of the others have one.
y_few = np.full(len(y), None)
y_few[400:] = mask_labels(y[400:], 80, unlabeled=None, random_state=0)

model = BudgetedS3VMClassifier(budget_unlabeled=400, random_state=0)
n_rows = n_labels = 0
print("rows  labels  test accuracy")
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "digits.csv"
    X.assign(label=y_few).to_csv(path, index=False)

    # Name the label's type: pandas would read a chunk of blanks as floats.
    with pd.read_csv(path, chunksize=200, dtype={"label": "string"}) as chunks:
        for chunk in chunks:
            labels = chunk.pop("label")
            model.partial_fit(chunk, labels, classes=classes)
            n_rows += len(chunk)
            n_labels += labels.count()
            # A prediction needs a label, and costs a solve: on a long stream, do not
            # ask for one after every chunk.
            score = f"{model.score(X_test, y_test):.1%}" if n_labels else "no label yet"
            print(f"{n_rows:4}  {n_labels:6}  {score:>13}")

whole = BudgetedS3VMClassifier(budget_unlabeled=400, random_state=0).fit(X, y_few)
print(f"\nfit on all rows at once: {whole.score(X_test, y_test):.1%}")
