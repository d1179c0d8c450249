"""
What unlabeled rows are worth
=============================

Hide all but a few labels of the handwritten digits, and fit the same model twice: on
every training row, and on the labeled ones alone. The vertical gap between the curves
is what the unlabeled rows bring; the horizontal gap is the labeling that they save.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold

from skadanorm import BudgetedS3VMClassifier
from skadanorm.plotting import LabelCurveDisplay

X, y = load_digits(return_X_y=True)
display = LabelCurveDisplay.from_estimator(
    BudgetedS3VMClassifier(budget_unlabeled=400, random_state=0),
    X,
    y,
    n_labeled=[10, 20, 50, 100, 200],
    cv=StratifiedKFold(3, shuffle=True, random_state=0),
    random_state=0,
)
display.ax_.set_title("BudgetedS3VMClassifier on handwritten digits")
plt.show()

# %%
# The display keeps the error of every split.
print("labels   with unlabeled rows   without")
for count, errors, without in zip(
    display.n_labeled, display.errors, display.baseline_errors, strict=True
):
    print(f"{count:6}   {errors.mean():19.1%}   {without.mean():7.1%}")
