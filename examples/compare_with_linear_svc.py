"""
Both estimators beside LinearSVC
================================

Hide all but 100 labels of the handwritten digits, and tune three pipelines on the same
``y``. ``SemiSupervisedSplit`` validates on labeled rows only, and gives every training
fold all the unlabeled ones. ``LabeledOnlyClassifier`` drops them for the two
supervised models.
"""

import pickle

from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import LinearSVC

from skadanorm import AdaNormLogisticClassifier, BudgetedS3VMClassifier
from skadanorm.model_selection import (
    LabeledOnlyClassifier,
    SemiSupervisedSplit,
    mask_labels,
)

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
y_few = mask_labels(y, 100, random_state=0)  # -1 marks the others

contenders = {
    "LinearSVC": (
        LabeledOnlyClassifier(LinearSVC(max_iter=10_000, random_state=0)),
        {"model__estimator__C": [0.1, 1, 10]},
    ),
    "AdaNormLogisticClassifier": (
        LabeledOnlyClassifier(AdaNormLogisticClassifier(random_state=0)),
        {"model__estimator__alpha": [0, 0.001, 0.01]},
    ),
    "BudgetedS3VMClassifier": (
        BudgetedS3VMClassifier(budget_unlabeled=500, random_state=0),
        {"model__C_graph": [0, 1, "auto"]},  # 0 ignores the unlabeled rows
    ),
}

print(f"{len(y)} training rows, {sum(y_few != -1)} labeled; {len(y_test)} test rows\n")
print(f"{'':26}{'accuracy':>9}{'fit time':>11}{'model size':>13}   chosen")
for name, (model, grid) in contenders.items():
    pipeline = Pipeline([("scale", MinMaxScaler()), ("model", model)])
    search = GridSearchCV(pipeline, grid, cv=SemiSupervisedSplit(5)).fit(X, y_few)
    kilobytes = len(pickle.dumps(search.best_estimator_)) / 1000
    [(parameter, value)] = search.best_params_.items()
    print(
        f"{name:26}{search.score(X_test, y_test):9.1%}{search.refit_time_:9.3f} s"
        f"{kilobytes:10,.0f} kB   {parameter.split('__')[-1]}={value}"
    )
