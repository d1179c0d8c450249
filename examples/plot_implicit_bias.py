"""
The implicit bias towards the largest margin
============================================

On separable data the logistic loss has no minimum, and the weights grow without end.
Their *direction* still converges: with no penalty at all, AdaGrad-Norm turns towards
the separator of the hard-margin SVM. It turns slowly, and ``refine_margin=True`` goes
the rest of the way.
"""

# %%
# The boundary turns
# ------------------
# Two stretched clouds, separable by a line through the origin. A constant ``eta0``
# without averaging is the algorithm that the theorem covers.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_digits

from skadanorm import AdaNormLogisticClassifier
from skadanorm.margin import max_margin
from skadanorm.plotting import MarginConvergenceDisplay

rng = np.random.default_rng(0)
y = np.repeat([-1, 1], 40)
cloud = rng.uniform(-1, 1, size=(80, 2)) @ [[1.6, 1.3], [-0.25, 0.25]] + [2.1, 0.9]
X = y[:, np.newaxis] * cloud

paper = AdaNormLogisticClassifier(
    eta0=1.0, average=False, fit_intercept=False, tol=None, random_state=0
)
best = max_margin(X, y, fit_intercept=False)

_, ax = plt.subplots(layout="constrained")
ax.scatter(*X[y == 1].T, marker="o", color="tab:orange", s=18)
ax.scatter(*X[y == -1].T, marker="^", color="tab:green", s=18)
ax.scatter(*X[best.support].T, s=130, facecolor="none", edgecolor="k", label="Support")
for epochs, shade in (1, 0.35), (30, 0.6), (3000, 0.9):
    w = clone(paper).set_params(max_iter=epochs).fit(X, y).coef_[0]
    label = f"After {epochs * len(X):,} steps"
    ax.axline((0, 0), (-w[1], w[0]), color=plt.cm.Blues(shade), label=label)
w = best.coef[0]
ax.axline((0, 0), (-w[1], w[0]), color="k", linestyle="--", label="Largest margin")
ax.set(xlim=(-4, 4), ylim=(-3, 3), aspect="equal", xlabel="$x_1$", ylabel="$x_2$")
_ = ax.legend(loc="lower right")

# %%
# How fast
# --------
# The theorem's rate is logarithmic in the number of steps. Here it is on handwritten
# threes and eights. The default step size grows with the distance travelled, which the
# theorem does not cover. LinearSVC is off the mark for another reason: its margin is
# soft.
X, y = load_digits(return_X_y=True)
X, y = X[np.isin(y, [3, 8])] / 16, y[np.isin(y, [3, 8])]

paper.set_params(max_iter=3000)
default = clone(paper).set_params(eta0="auto", average=True)
default.set_params(alpha=0, standardize=False)  # as a float eta0 has them
_, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, model, title in zip(
    axes, [paper, default], ["Constant eta0=1", "Default step size"], strict=True
):
    MarginConvergenceDisplay.from_estimator(model, X, y, ax=ax)
    ax.set_title(title)
    ax.label_outer()
plt.show()

# %%
# The exact answer
# ----------------
# ``refine_margin=True`` ends ``fit`` at the largest margin, for which
# :func:`~skadanorm.margin.max_margin` gives a certified upper bound.
refined = AdaNormLogisticClassifier(fit_intercept=False, refine_margin=True)
bound = max_margin(X, y, fit_intercept=False).upper_bound
print(f"constant step size   {paper.fit(X, y).margin_:.6f}")
print(f"default step size    {default.fit(X, y).margin_:.6f}")
print(f"refine_margin=True   {refined.fit(X, y).margin_:.6f}")
print(f"no margin exceeds    {bound:.6f}")
