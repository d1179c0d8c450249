"""From a sketch to a model, in three stages: basis, posterior and SVM."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from skadanorm._base.threads import single_threaded_scipy
from skadanorm._base.typing import Array
from skadanorm._base.warnings import warn_caller
from skadanorm._s3vm.calibration import Calibration, calibrate
from skadanorm._s3vm.expansion import Expansion
from skadanorm._s3vm.metric.space import Metric
from skadanorm._s3vm.model import Model
from skadanorm._s3vm.settings import Settings
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows, concatenate
from skadanorm._s3vm.sketch.spacing import capped_weights, fixed_gamma
from skadanorm._s3vm.sketch.ward import merge_down
from skadanorm._s3vm.spectral.absent import add_absent
from skadanorm._s3vm.spectral.basis import Basis
from skadanorm._s3vm.spectral.evidence import LEAST_NOISE
from skadanorm._s3vm.spectral.posterior import Posterior, look_again
from skadanorm._s3vm.spectral.priors import class_proportions
from skadanorm._s3vm.spectral.regression import Targets
from skadanorm._s3vm.spectral.self_training import self_train
from skadanorm._s3vm.spectral.supervised import Supervised
from skadanorm._s3vm.spectral.svm import SVM, Guidance
from skadanorm._s3vm.spectral.tuning import tune

Labeled = TypeVar("Labeled", Prototypes, Rows)

# Choosing costs the cube of the labeled nodes, so more labels are clustered to this.
MOST_LABELED_NODES = 1000
# Labeled nodes join the unlabeled ones as anchors while that costs little.
CHEAP_ANCHORS = 1000
# C times the noise: the hinge is then as steep as the squared loss at a wrong sign.
HINGE_SLOPE = 2.0
DEFAULT_MAX_ITER = 500
GUIDANCE_WEIGHT = 30.0
LARGEST_GUIDED_SCORE = 3.0


@dataclass(frozen=True)
class Problem:
    """What is to be learned. Every class in it has a label."""

    unlabeled: Prototypes
    labeled: Prototypes
    examples: Rows
    n_labels: int
    class_factors: Array
    class_prior: str | Array
    metric: Metric
    settings: Settings


@single_threaded_scipy()
def solve(model: Model, rows: Rows | None) -> Expansion:
    """Return the function of a model's sketch. The labeled rows may be given."""
    sketch, prior = model.memory, model.settings.class_prior
    is_present = model.counts.class_totals * model.class_factors > 0
    recoded = (np.cumsum(is_present) - 1).astype(np.int32)

    def of_present(labeled: Labeled) -> Labeled:
        kept = is_present[labeled.codes]
        labeled = labeled if kept.all() else labeled.take(kept)
        return replace(labeled, codes=recoded[labeled.codes])

    problem = Problem(
        sketch.unlabeled,
        of_present(sketch.labeled),
        of_present(sketch.labeled_rows() if rows is None else rows),
        model.counts.n_labeled,
        model.class_factors[is_present],
        prior if isinstance(prior, str) else prior[is_present],
        model.metric,
        model.settings,
    )
    expansion = _constant(problem) if is_present.sum() == 1 else solve_problem(problem)
    return expansion if is_present.all() else add_absent(expansion, is_present)


def solve_problem(problem: Problem) -> Expansion:
    settings, unlabeled, factors = (
        problem.settings,
        problem.unlabeled,
        problem.class_factors,
    )
    n_classes = len(factors)
    labeled = _labeled_nodes(problem)
    targets = Targets.of(labeled.codes, labeled.weights)
    detail = len(labeled) / problem.n_labels if labeled.spreads.any() else 1.0
    given_gamma = fixed_gamma(settings.gamma, concatenate(unlabeled, labeled))
    slope = HINGE_SLOPE / capped_weights(labeled.weights).mean()
    basis = None
    if len(unlabeled):
        n_joining = max(CHEAP_ANCHORS - len(unlabeled), 0)
        anchors = concatenate(unlabeled, labeled.take(slice(n_joining)))
        basis = Basis.of(anchors, settings.n_neighbors, given_gamma)
    supervised = Supervised.of(
        labeled, targets, problem.metric, given_gamma, basis and basis.spacing
    )
    gamma, noise, metric = supervised.gamma, supervised.noise, supervised.metric
    guidance = calibration = None
    C_graph = settings.C_graph or 0.0
    if basis is not None:
        share = None if settings.C_graph is None else C_graph / (1 + C_graph)
        fixed_noise = settings.C and float(
            np.clip(slope / settings.C, LEAST_NOISE, 1 / LEAST_NOISE)
        )
        nodes = basis.place(labeled.take(slice(n_joining, None)))
        first = Posterior.of(nodes.kernels, targets, share, fixed_noise)
        second = look_again(first, nodes, share, fixed_noise)
        counts = targets.counts
        scores = self_train(second, basis.graph, class_proportions(counts))
        left_out = first.left_out_scores
        if share is None:
            C_graph = second.graph_share / max(1 - second.graph_share, 1e-9)
        weight = GUIDANCE_WEIGHT * detail**2
        if metric.is_learned:
            alone = supervised.regression(unlabeled)
            trust = 1 / (1 + len(labeled) / 100)
            scores = trust * scores + (1 - trust) * alone.scores[: len(scores)]
            left_out = trust * left_out + (1 - trust) * alone.left_out_scores
        else:
            if given_gamma is None:
                gamma *= (
                    max(basis.spacing.local_gamma / basis.spacing.unit / gamma, 1)
                    ** detail
                )
            noise = min(noise, HINGE_SLOPE / weight)
        held = targets.weights * (counts[targets.codes] > 1)
        calibration = calibrate(left_out, targets.codes, held, counts)
        tilts = factors * targets.class_weights
        if np.ptp(tilts) > 0:
            shifts = np.log(tilts) / calibration.sharpness.mean()
            shifts -= shifts.mean()
            scores, left_out = scores + shifts, left_out + shifts
            calibration = calibrate(
                left_out, targets.codes, held * tilts[targets.codes], counts * tilts
            )
        scores = scores + 2 / n_classes - 1
        scores -= np.maximum(
            scores.max(axis=1, keepdims=True) - LARGEST_GUIDED_SCORE, 0
        )
        scores = np.maximum(scores, -LARGEST_GUIDED_SCORE)
        weights = capped_weights(unlabeled.weights)
        guidance = Guidance(
            scores if n_classes > 2 else (scores[:, 1:] - scores[:, :1]) / 2,
            weight * weights / weights.mean(),
        )
    C = settings.C or float(slope / noise)
    examples = problem.examples
    examples = replace(examples, weights=examples.weights * C * factors[examples.codes])
    vectors = _within_budget(problem.labeled, settings.budget_labeled)
    max_iter = settings.max_iter or DEFAULT_MAX_ITER
    svm = SVM(concatenate(unlabeled, vectors), metric, gamma, n_classes, max_iter)
    multiplier = 1.0
    if calibration is None or detail < 1:
        multiplier, calibration = tune(svm, examples, settings.C is None)
    solution = svm.train(
        replace(examples, weights=examples.weights * multiplier), guidance
    )
    if not solution.converged:
        warn_caller(
            f"The SVM solver stopped after {max_iter} iterations, short of "
            "convergence. Raise max_iter, or lower C.",
            ConvergenceWarning,
        )
    dual_coef = solution.coef[:-1].T.copy()
    is_support = solution.activity.max(axis=1) > 0
    if guidance is None and len(vectors) == len(is_support) and is_support.any():
        dual_coef = svm.project(dual_coef, is_support)
        vectors = vectors.take(is_support)
    return Expansion(
        (unlabeled.centers, vectors.centers),
        sp.issparse(svm.vectors.centers),
        dual_coef,
        solution.coef[-1].copy(),
        calibration,
        float(gamma),
        C * multiplier,
        C_graph,
        solution.n_iter,
        metric,
    )


def _labeled_nodes(problem: Problem) -> Prototypes:
    """Return the labels in as much detail as choosing can afford."""
    labeled, rows = problem.labeled, problem.examples
    size = max(MOST_LABELED_NODES, len(problem.class_factors))
    if labeled.spreads.any() and len(labeled) < min(len(rows), 0.9 * size):
        return cluster_rows(rows, size, sp.issparse(labeled.centers), [0], None)
    return merge_down(labeled, size)


def _within_budget(labeled: Prototypes, budget: int | None) -> Prototypes:
    """With fewer vectors than classes, the classes have to share them."""
    if budget is None or len(labeled) <= budget:
        return labeled
    return merge_down(replace(labeled, codes=np.zeros_like(labeled.codes)), budget)


def _constant(problem: Problem) -> Expansion:
    """Return the model of a single class."""
    nothing, metric = problem.labeled.take([]).centers, problem.metric
    if metric.is_learned:
        metric = replace(metric, components=np.ones(nothing.shape[1]))
    parts = np.zeros((1, 0)), np.zeros(1), Calibration.default(1), 1.0, 1.0, 0.0, 0
    return Expansion((nothing,), sp.issparse(nothing), *parts, metric)
