"""
From guesses to next month's file
=================================

Start from a language model's guesses, mend them with 60 answers, audit the result, and
label a later file in which a new class has appeared. The guesses here are simulated:
they take every nine for a four, are random for a fifth of the rows, and come in the
forms that such a model writes. The digits' true labels stand in for a person.
"""

import numpy as np
from sklearn.datasets import load_digits

from skadanorm.labeling import LabelPool

NAMES = np.array("zero one two three four five six seven eight nine".split())  # noqa: SIM905

rng = np.random.default_rng(0)
X, digit = load_digits(return_X_y=True)
is_later = rng.random(len(X)) < 0.3
X_later, truth_later = X[is_later], NAMES[digit[is_later]]
X, digit = X[~is_later & (digit > 0)], digit[~is_later & (digit > 0)]  # no zeros yet
truth = NAMES[digit]

said = np.where(digit == 9, 4, digit)
said = np.where(rng.random(len(X)) < 0.2, rng.integers(1, 10, len(X)), said)
guesses = NAMES[said].tolist()
guesses[::4] = [f" {name.title()}." for name in guesses[::4]]
guesses[:10] = ["I'm sorry, I cannot read this image."] * 10

# %%
# The pool warns that it has set the refusals aside. It has a model at once, and each
# round of answers shows it more of where the guesses go wrong.

pool = LabelPool(X, guesses=guesses, random_state=0)
print(f"the guesses: {np.mean(pool.guesses_ == truth):.0%} right")
for n_labels in range(0, 80, 20):
    rows = pool.suggest(min(n_labels, 20))
    pool.add(rows, truth[rows])
    answers = pool.classes_[pool.probabilities_.argmax(axis=1)]
    print(f"with {n_labels} labels: {np.mean(answers == truth):.0%} right")

# %%
# Without the truth at hand, an audit tells you the same.

rows = pool.audit(200)
report = pool.add(rows, truth[rows]).report()
print(report)

# %%
# The later file has zeros, which the model has never seen. ``apply`` warns of that, and
# does not mark them safe, however sure the model is.

result = report.apply(X_later, accuracy=0.95)
is_sure = result.probability >= report.threshold(0.95)
for name, rows in ("over the threshold", is_sure), ("safe", result.safe):
    share_right = np.mean(result.label[rows] == truth_later[rows])
    print(f"{name}: {rows.mean():.0%} of the rows, {share_right:.0%} right")
