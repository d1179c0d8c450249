"""
Both estimators beside LinearSVC
================================

No model here gets a scaler or a tuned parameter. The wines are a raw table, whose
columns run from tenths to thousands. The digits are pixels, of which all but 100 rows
have their label hidden: the S3VM learns from those too, while ``LabeledOnlyClassifier``
drops them for the two supervised models.
"""

import pickle
import time

from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.svm import LinearSVC

from skadanorm import AdaNormLogisticClassifier, BudgetedS3VMClassifier
from skadanorm.model_selection import LabeledOnlyClassifier, mask_labels


def compare(title, X, y, n_labels):
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=0.5, stratify=y, random_state=0
    )
    y_few = mask_labels(y, n_labels, random_state=0)  # -1 marks the others
    print(f"\n{title}: {len(y)} training rows, {sum(y_few != -1)} labeled")
    print(f"{'':26}{'accuracy':>9}{'log-loss':>10}{'fit time':>11}{'model size':>13}")
    for kind in LinearSVC, AdaNormLogisticClassifier, BudgetedS3VMClassifier:
        model = kind(random_state=0)
        if kind is not BudgetedS3VMClassifier:
            model = LabeledOnlyClassifier(model)
        start = time.perf_counter()
        model.fit(X, y_few)
        seconds, loss = time.perf_counter() - start, "-"
        if hasattr(model, "predict_proba"):
            loss = f"{log_loss(y_test, model.predict_proba(X_test)):.2f}"
        print(
            f"{kind.__name__:26}{model.score(X_test, y_test):9.1%}{loss:>10}"
            f"{seconds:9.3f} s{len(pickle.dumps(model)) / 1000:10,.0f} kB"
        )


compare("Wines", *load_wine(return_X_y=True), n_labels=89)
compare("Digits", *load_digits(return_X_y=True), n_labels=100)
