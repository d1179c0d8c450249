"""
Two moons, two labels
=====================

One row of each moon has a label. SVC sees only those two, and cuts halfway between
them. The semi-supervised models also see the grey rows, and follow the gap.
LabelSpreading keeps every row to predict; the S3VM keeps what its budget allows.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from skadanorm import BudgetedS3VMClassifier
from skadanorm.model_selection import mask_labels

X, y = make_moons(1000, noise=0.08, random_state=0)
X_test, y_test = make_moons(5000, noise=0.08, random_state=1)
y_few = mask_labels(y, 2, random_state=0)
labeled = y_few != -1

svc = SVC().fit(X[labeled], y[labeled])
# Tuned for this data: a high alpha carries each label to the far end of its moon.
spreading = LabelSpreading("knn", n_neighbors=10, alpha=0.99, max_iter=2000)
spreading.fit(X, y_few)
s3vm = BudgetedS3VMClassifier(budget_unlabeled=200, random_state=0).fit(X, y_few)
panels = [
    ("SVC", svc, svc.support_vectors_),
    ("LabelSpreading", spreading, spreading.X_),
    ("BudgetedS3VMClassifier", s3vm, s3vm.support_vectors_),
]

grid = np.meshgrid(np.linspace(-1.4, 2.4, 380), np.linspace(-1, 1.5, 250))
points = np.column_stack([axis.ravel() for axis in grid])
figure, axes = plt.subplots(1, 3, figsize=(12, 3.7), layout="constrained")
for ax, (name, model, vectors) in zip(axes, panels, strict=True):
    if model is spreading:
        side = model.predict_proba(points)[:, 1] - 0.5
    else:
        side = model.decision_function(points)
    side = side.reshape(grid[0].shape)
    ax.contourf(*grid, side, [-np.inf, 0, np.inf], colors=["#d6e6f5", "#fde5cc"])
    ax.contour(*grid, side, [0], colors="0.2", linewidths=1.2)
    ax.scatter(*X[~labeled].T, s=6, color="0.45", linewidth=0, label="Unlabeled row")
    for label, color, marker in (0, "tab:blue", "o"), (1, "tab:orange", "s"):
        style = {"s": 150, "color": color, "marker": marker, "edgecolor": "k"}
        ax.scatter(*X[y_few == label].T, **style, label=f"The label of class {label}")
    ax.set_title(name, fontsize=15, fontweight="bold")
    ax.set_xlabel(
        f"{model.score(X_test, y_test):.1%} right, keeps {len(vectors):,} vectors",
        fontsize=14,
    )
    ax.set(xticks=[], yticks=[], aspect="equal")
figure.legend(
    *ax.get_legend_handles_labels(),
    loc="outside lower center",
    ncols=3,
    frameon=False,
    fontsize=13,
)
plt.show()
