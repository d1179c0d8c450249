"""An SVM on fixed vectors, which learns from labels and may follow probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from warnings import warn

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from skadanorm._base.typing import Array
from skadanorm._s3vm.gp.predictive import Targets
from skadanorm._s3vm.metric.origin import deal
from skadanorm._s3vm.metric.space import KernelAt, Metric
from skadanorm._s3vm.model.calibration import Calibration, calibrate, margin_slope
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.sketch.junk import is_spherical
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows, concatenate, stack
from skadanorm._s3vm.svm.admm import Design, Solution, solve_hinge

DEFAULT_MAX_ITER = 500
CACHE_BYTES = 200 * 2**20  # of the labeled rows' kernel values; the rest is recomputed
BLOCK_ROWS = 512  # of those values stay in the processor's cache
# The cost of missing a target at a point of average weight: enough to follow closely.
FOLLOWING_COST = 30.0
LARGEST_TARGET = 3.0  # class weights must not drive the scores beyond all margins
N_FOLDS = 5
# The evidence saw clusters, which are cleaner than rows, so its C can be off.
C_MULTIPLIERS = (1, 1 / 8, 8)
# Another C must raise the held-out log-likelihood by this much: less is chance.
CONVINCING_GAIN = 3.0
ENOUGH_HELD_OUT = 1000  # to choose and calibrate on; further folds are skipped
MOST_SCORES = 100_000  # rows times classes times folds: bounds cross-validation


@dataclass(frozen=True)
class SVM:
    """A sum of kernels at the vectors, with a hinge loss at each of the rows."""

    vectors: tuple[Array, Array]  # the unlabeled and the labeled ones
    metric: Metric
    gamma: float
    rows: Rows  # there may be none
    trust: Array  # multiplies each row's weight in the loss
    n_classes: int
    C: float
    max_iter: int | None
    rounding: float = 0  # of the hinge's corner

    def alone(self, calibration: Calibration) -> Expansion:
        """Return the plain SVM. If the vectors are the rows, only binding ones stay."""
        solution = self._train(np.pad(self._gram, (0, 1)), 0)
        expansion = self._expansion(solution, calibration)
        if len(self._gram) != len(self.rows) or not solution.duals.any():
            return expansion
        kernel = np.vstack([block[:, :-1] for _, block in self._design.blocks()])
        kept = np.unique(kernel[solution.duals.any(axis=1)].argmax(axis=1))
        factor = cho_factor(self._gram[np.ix_(kept, kept)])
        coef = cho_solve(factor, self._gram[kept] @ expansion.dual_coef.T).T
        vectors = expansion.support_vectors[kept]
        return replace(expansion, blocks=(vectors,), dual_coef=coef)

    def following(
        self,
        targets: Targets,
        weight: float = 1,
        calibration: Calibration | None = None,
    ) -> Expansion:
        """Return the SVM whose probabilities are also near the targets.

        `weight` multiplies their cost. Without a calibration, they set the slope.
        """
        points, logits, n_points = targets.points, targets.logits, len(targets.points)
        probabilities = softmax(logits, axis=1) * points.weights[:, np.newaxis]
        on_sphere = not self.metric.is_learned and is_spherical(points)
        if on_sphere:  # an empty row is near to all, and gets their mean probability
            total = points.weights.sum(keepdims=True)
            empty = 0 * points.centers[:1], total, np.zeros(1), points.codes[:1]
            points = concatenate(points, Prototypes(*empty))
            logits = np.vstack([logits, np.log(probabilities.sum(axis=0) + 1e-9)])
        design = _with_ones(self._kernel(points.centers, points.spreads))
        reach = targets.reach[design[:n_points, :-1].argmax(axis=0)]
        roots = np.sqrt(FOLLOWING_COST * weight * points.weights)[:, np.newaxis]
        design *= roots
        quadratic = design.T @ design
        quadratic[:-1, :-1] += self._gram  # the intercept is free
        solution = self._train(quadratic, design.T @ (roots * _as_margins(logits)))
        if calibration is None:
            scores, guess = design @ solution.coef / roots, margin_slope(self.n_classes)
            fit = calibrate(scores[:n_points], probabilities, guess, None, (1e-6, 1e-6))
            calibration = Calibration(fit.slopes, targets.floor)
        expansion = self._expansion(solution, calibration)
        return replace(expansion, reach=reach, is_spherical=on_sphere)

    def cross_validated(self, may_change_C: bool) -> tuple["SVM", Calibration]:
        """Return the SVM with the best C, and its held-out scores' calibration."""
        sample, n_classes = self, self.n_classes
        most = max(MOST_SCORES // max(n_classes, 10), 10 * n_classes)
        if len(self.rows) > most:  # spread evenly over the classes' ranks
            ranks = np.linspace(0, len(self.rows) - 1, most).astype(np.int64)
            some = np.argsort(self.rows.codes, kind="stable")[ranks]
            sample = replace(self, rows=self.rows.take(some), trust=self.trust[some])
        multipliers = np.array(C_MULTIPLIERS[: None if may_change_C else 1])
        tested, all_scores = sample.held_out_scores(multipliers)
        rows = sample.rows.take(tested)
        weights = rows.weights / sample.rows.weights.mean()
        targets = np.eye(n_classes)[rows.codes] * weights[:, np.newaxis]
        totals = np.bincount(self.rows.codes, self.rows.weights)
        fits = [
            calibrate(s, targets, margin_slope(n_classes), totals) for s in all_scores
        ]
        likelihoods = [
            np.vdot(targets, fit.log_probabilities(scores))
            for scores, fit in zip(all_scores, fits, strict=True)
        ]
        best = int(np.argmax(likelihoods + CONVINCING_GAIN * (multipliers == 1)))
        if (factor := multipliers[best]) == 1:
            return self, fits[best]
        svm = replace(self, C=self.C * factor)
        # The kernel values and their products took most of the time, and still hold.
        vars(svm).update(_gram=self._gram, _design=self._design.costlier(factor))
        return svm, fits[best]

    def held_out_scores(self, multipliers: Array) -> tuple[Array, Array]:
        """Return the positions of held-out rows, and their scores at multiples of C.

        The scores are shaped (multipliers, rows, outputs).
        """
        codes, signs = self.rows.codes, self._signs
        folds = deal(codes, N_FOLDS, self.rows.features())
        folds[np.bincount(codes)[codes] == 1] = -1  # a class's only row must stay
        n_folds = min(
            -(-ENOUGH_HELD_OUT * N_FOLDS // len(codes)),
            MOST_SCORES // (len(codes) * self.n_classes),
        )
        is_held = folds[:, np.newaxis] == np.arange(np.clip(n_folds, 1, N_FOLDS))
        columns = np.kron(multipliers, ~is_held)
        scores = solve_hinge(
            self._design,
            np.pad(self._gram, (0, 1)),
            0,
            np.tile(signs, columns.shape[1]),
            columns.repeat(signs.shape[1], axis=1),
            self.max_iter or DEFAULT_MAX_ITER,
            slack=2,  # scores that only calibrate need less precision
        ).scores.reshape(len(codes), len(multipliers), is_held.shape[1], -1)
        tested, fold = np.nonzero(is_held)
        return tested, scores[tested, :, fold].swapaxes(0, 1)

    def _train(self, quadratic: Array, linear: Array | float) -> Solution:
        signs, max_iter = self._signs, self.max_iter or DEFAULT_MAX_ITER
        solution = solve_hinge(
            self._design, quadratic, linear, signs, abs(signs), max_iter
        )
        if not solution.converged:
            warn(
                f"The SVM solver stopped after {max_iter} iterations, short of "
                "convergence. Raise max_iter, or lower C.",
                ConvergenceWarning,
            )
        return solution

    def _expansion(self, solution: Solution, calibration: Calibration) -> Expansion:
        coef, intercept = solution.coef[:-1].T.copy(), solution.coef[-1].copy()
        is_sparse = sp.issparse(stack(*self.vectors))
        return Expansion(
            self.vectors,
            is_sparse,
            coef,
            intercept,
            calibration,
            self.gamma,
            float(self.C),
            0.0,
            solution.n_iter,
            self.metric,
        )

    @property
    def _signs(self) -> Array:
        """The one-against-rest targets, in one column for two classes."""
        columns = np.arange(self.n_classes) if self.n_classes > 2 else 1
        return np.where(self.rows.codes[:, np.newaxis] == columns, 1.0, -1.0)

    @cached_property
    def _kernel(self) -> KernelAt:
        return KernelAt(stack(*self.vectors), self.metric, self.gamma, np.float64)

    @cached_property
    def _gram(self) -> Array:
        gram = self._kernel(stack(*self.vectors))
        # Wide kernels are nearly dependent.
        np.fill_diagonal(gram, self.metric.profile(np.zeros(1)) + 1e-7)
        return gram

    @cached_property
    def _design(self) -> Design:
        rows, size = self.rows, BLOCK_ROWS
        cache: dict[int, Array] = {}

        def blocks() -> Iterator[tuple[slice, Array]]:
            for start in range(0, len(rows), size):
                place, values = slice(start, start + size), cache.get(start)
                if values is None:
                    values = _with_ones(self._kernel(rows.take(place).features()))
                    if (len(cache) + 1) * values.nbytes <= CACHE_BYTES:
                        cache[start] = values
                yield place, values

        costs = self.C * self.trust * rows.weights
        return Design(blocks, costs[:, np.newaxis], self.rounding)


def _as_margins(logits: Array) -> Array:
    """Turn logits into the SVM's scores, which have one column for two classes."""
    n_classes = logits.shape[1]
    scores = logits / margin_slope(n_classes)
    scores += 2 / n_classes - 1 - scores.mean(axis=1, keepdims=True)
    scores -= np.maximum(scores.max(axis=1, keepdims=True) - LARGEST_TARGET, 0)
    scores = np.maximum(scores, -LARGEST_TARGET)
    return scores if n_classes > 2 else (scores[:, 1:] - scores[:, :1]) / 2


def _with_ones(kernel: Array) -> Array:
    return np.column_stack([kernel, np.ones(len(kernel))])
