"""The hard-margin linear classifier, with a certificate of its optimality.

With scores f(x) = coef @ x + intercept, the problem is

    minimise |coef|^2 / 2   such that   f_y(x) - f_k(x) >= 1

for every row x of class y and every rival class k. Two classes have one score, and the
constraint is +-f(x) >= 1. The intercept is not penalised. The margin is the smallest
left-hand side divided by the (Frobenius) norm of coef.
"""

from skadanorm._hard_margin.certificate import HardMargin, NotSeparableError
from skadanorm._hard_margin.problem import geometric_margin
from skadanorm._hard_margin.solve import DEFAULT_TOL, solve_hard_margin

__all__ = [
    "DEFAULT_TOL",
    "HardMargin",
    "NotSeparableError",
    "geometric_margin",
    "solve_hard_margin",
]
