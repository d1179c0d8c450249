"""The hard-margin linear classifier, with a certificate of its optimality.

With scores f(x) = coef @ x + intercept, the problem is

    minimise |coef|^2 / 2   such that   f_y(x) - f_k(x) >= 1

for every row x of class y and every rival class k. Two classes have one score, and the
constraint is +-f(x) >= 1. The intercept is not penalised. The margin is the smallest
left-hand side divided by the (Frobenius) norm of coef.
"""
