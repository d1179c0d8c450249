"""A separator's margin, and the bound on every margin that multipliers prove.

Take weights q >= 0 on the constraints, summing to 1. The smallest functional margin is
at most their weighted mean, <coef, V> + <intercept, v>, where V is the weighted sum of
the signed rows and v that of their signs. If v = 0 or there is no intercept, no margin
exceeds |V|. This holds whatever solver found q, and however well.
"""

from dataclasses import dataclass

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._hard_margin.problem import Problem, blocks

# What rounding alone leaves of a sum of shares that should cancel.
BALANCE_ROUNDING = 1e-13


class NotSeparableError(ValueError):
    """No linear classifier puts every row strictly on the side of its class.

    Examples
    --------
    >>> from skadanorm.margin import NotSeparableError, max_margin
    >>> try:
    ...     max_margin([[0], [1], [2]], ["a", "b", "a"])
    ... except NotSeparableError:
    ...     print("not separable")
    not separable
    """

    __module__ = "skadanorm.margin"


def not_separable(problem: Problem) -> NotSeparableError:
    """Return the error for rows whose classes overlap."""
    where = "" if problem.fit_intercept else " without an intercept"
    return NotSeparableError(
        f"The classes are not linearly separable{where}, to the precision of float64, "
        "so there is no hard margin. Use a soft margin, such as LinearSVC's."
    )


@dataclass(frozen=True)
class Iterate:
    """A solver's model, and its multipliers: positive weights on some constraints."""

    coef: Array
    intercept: Array
    margins: Array  # the functional margin of each row in use
    rows: Array  # a constraint is a row of X and a rival class
    rivals: Array
    weights: Array


@dataclass(frozen=True)
class HardMargin:
    """A separator, and how far from the best one it can be."""

    coef: Array  # (n_scores, n_features), scaled to a functional margin of 1
    intercept: Array  # (n_scores,)
    margin: float  # that of coef and intercept
    upper_bound: float  # on the margin of any separator
    support: Array  # sorted indices into X
    dual_coef: Array  # (n_scores, n_support); at the optimum, coef = this @ X[support]

    @property
    def gap(self) -> float:
        """The share of the best margin that may be left unreached."""
        return 1 - self.margin / self.upper_bound


def certify(problem: Problem, iterate: Iterate) -> HardMargin:
    """Complete a separator, whose margins must all be positive."""
    least = iterate.margins.min()
    coef, intercept = iterate.coef / least, iterate.intercept / least
    margin = 1 / float(np.linalg.norm(coef))

    signs = problem.contrasts(iterate.rows, iterate.rivals)
    shares = iterate.weights / iterate.weights.sum()
    if problem.fit_intercept:
        shares = _balance(shares, signs)
    kept = shares > 0
    support, position = np.unique(iterate.rows[kept], return_inverse=True)
    signed = np.zeros((len(support), problem.n_scores))
    np.add.at(signed, position, signs[kept] * shares[kept, np.newaxis])
    if len(support) == 0:
        return HardMargin(coef, intercept, margin, np.inf, support, signed.T)

    mean_row = np.zeros(coef.shape[::-1])
    for part in blocks(problem.X, len(support)):
        mean_row += problem.X[support[part]].astype(np.float64).T @ signed[part]
    # At the optimum the two agree, and rounding may put them in either order.
    bound = max(float(np.linalg.norm(mean_row)), margin)
    return HardMargin(coef, intercept, margin, bound, support, signed.T / bound**2)


def _balance(shares: Array, signs: Array) -> Array:
    """Change the shares least so that their signs cancel; zeros if that fails."""
    laplacian = signs.T @ (signs * shares[:, np.newaxis])
    factors = 1 - signs @ np.linalg.lstsq(laplacian, shares @ signs, rcond=None)[0]
    balanced = shares * factors.clip(min=0)
    if np.abs(balanced @ signs).max() >= BALANCE_ROUNDING * balanced.sum():
        return np.zeros_like(shares)
    return balanced / balanced.sum()
