"""The shortest vector that meets inequalities `normal @ point >= 1`, added one by one.

This is the dual active-set method of Goldfarb and Idnani (1983). It keeps a QR
factorisation of the active normals and never forms their Gram matrix, which would
square the ratio of the data's radius to the margin.
"""

from typing import Any

import numpy as np
from scipy.linalg import qr_delete
from scipy.linalg.blas import dtrsv

from skadanorm._base.typing import Array

# A combination of normals counts as zero below this share of each coordinate's scale:
# some hundred roundings.
NEGLIGIBLE = 2e-14
# Gram-Schmidt is repeated while it halves a vector. Two passes are the rule; features
# whose scales differ by more than the precision of float64 need more.
MOST_PASSES = 4


class LeastNorm:
    """The optimum under the inequalities that are active, and their multipliers."""

    def __init__(self, dimension: int) -> None:
        self.point = np.zeros(dimension)
        self.multipliers = np.empty(0)
        self.keys: list[Any] = []  # the caller's name for each active inequality
        self._q = np.empty((dimension, 0), order="F")
        self._r = np.empty((0, 0), order="F")

    def enforce(self, key: Any, normal: Array, scales: Array) -> bool:
        """Activate a violated inequality; False if the active ones contradict it.

        `scales` holds the magnitude of each coordinate among the normals.
        """
        multiplier = 0.0
        inside, outside = self._split(normal)
        while True:
            # A step along `outside` leaves the active inequalities tight, and takes
            # `rates` from their multipliers.
            rates = self._solve(inside)
            noise = NEGLIGIBLE * (1 + np.abs(rates).sum())
            independent = (np.abs(outside) > noise * scales).any()
            full_step = np.inf
            if independent:
                full_step = (1 - normal @ self.point) / (outside @ outside)
            leaving, step = self._first_to_vanish(rates)
            step = min(step, full_step)
            if step == np.inf:
                return False
            if independent:
                self.point += step * outside
            self.multipliers = (self.multipliers - step * rates).clip(min=0)
            multiplier += step
            if step == full_step:
                self._append(key, multiplier, inside, outside)
                return True
            self._remove(leaving)
            inside, outside = self._split(normal)

    def refine(self, slacks: Array) -> None:
        """Remove accumulated rounding, given `1 - normal @ point` of each key."""
        self.point += self._q[:, : len(self.keys)] @ self._solve(slacks, transpose=True)

    def _split(self, vector: Array) -> tuple[Array, Array]:
        """Return coordinates in the active normals' span, and the part outside it."""
        basis = self._q[:, : len(self.keys)]
        inside, outside = np.zeros(len(self.keys)), vector
        for _ in range(MOST_PASSES):
            before = outside @ outside
            correction = outside @ basis
            inside += correction
            outside = outside - basis @ correction
            if 4 * (outside @ outside) >= before:
                break
        return inside, outside

    def _solve(self, vector: Array, transpose: bool = False) -> Array:
        size = len(self.keys)
        return dtrsv(self._r[:size, :size], vector, trans=transpose) if size else vector

    def _first_to_vanish(self, rates: Array) -> tuple[int, float]:
        falling = np.flatnonzero(rates > 0)
        if len(falling) == 0:
            return -1, np.inf
        with np.errstate(over="ignore"):
            steps = self.multipliers[falling] / rates[falling]
        return int(falling[steps.argmin()]), steps.min()

    def _append(
        self, key: Any, multiplier: float, inside: Array, outside: Array
    ) -> None:
        size = len(self.keys)
        if size == len(self._r):
            extra = 16 + size // 2
            self._q = np.asfortranarray(np.pad(self._q, ((0, 0), (0, extra))))
            self._r = np.asfortranarray(np.pad(self._r, (0, extra)))
        length = np.linalg.norm(outside)
        self._q[:, size] = outside / length
        self._r[size, :size] = 0
        self._r[:size, size] = inside
        self._r[size, size] = length
        self.keys.append(key)
        self.multipliers = np.append(self.multipliers, multiplier)

    def _remove(self, position: int) -> None:
        size = len(self.keys) - 1
        if position < size:
            q, r = qr_delete(
                self._q[:, : size + 1],
                self._r[: size + 1, : size + 1],
                position,
                which="col",
                overwrite_qr=True,
                check_finite=False,
            )
            self._q[:, :size], self._r[:size, :size] = q[:, :size], r[:size]
        del self.keys[position]
        self.multipliers = np.delete(self.multipliers, position)
