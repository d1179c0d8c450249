"""
Three ways to keep a budget
===========================

The budgets cap the support vectors, and with them the size of the model and the time
of a prediction. When ``solver="sgd"`` goes over budget it drops a vector: *removal*
forgets it, and *projection* moves its weight onto the others. The default solver
summarises the rows first, and solves on that summary.

The data are the handwritten digits, with 300 labels.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

from skadanorm import BudgetedS3VMClassifier
from skadanorm.model_selection import mask_labels
from skadanorm.plotting import BudgetCurveDisplay

X, y = load_digits(return_X_y=True)
y_few = mask_labels(y, 300, random_state=0)
settings = {
    "sgd, removal": {"solver": "sgd", "maintenance": "removal"},
    "sgd, projection": {"solver": "sgd", "maintenance": "projection"},
    "default solver": {},
}

_, axes = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")
for name, params in settings.items():
    model = BudgetedS3VMClassifier(random_state=0, **params)
    display = BudgetCurveDisplay.from_estimator(
        model, X, y_few, budgets=[10, 20, 50, 100, 200], name=name, ax=axes
    )
    errors = zip(display.budgets, display.errors.mean(axis=1), strict=True)
    print(f"{name:16}", *(f"{budget:5}: {error:5.1%}" for budget, error in errors))
plt.show()
