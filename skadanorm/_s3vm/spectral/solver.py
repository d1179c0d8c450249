"""From a sketch to a model: choose the width, teach, train the SVM, calibrate."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from skadanorm._base.threads import single_threaded_scipy
from skadanorm._base.typing import Array
from skadanorm._base.warnings import warn_caller
from skadanorm._s3vm.calibration import Calibration, class_scores
from skadanorm._s3vm.expansion import Expansion
from skadanorm._s3vm.settings import Settings
from skadanorm._s3vm.sketch.kmeans import cluster_rows
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows, concatenate
from skadanorm._s3vm.sketch.spacing import Spacing, capped_weights, fixed_gamma
from skadanorm._s3vm.sketch.summary import Sketch
from skadanorm._s3vm.sketch.ward import merge_down
from skadanorm._s3vm.spectral.evidence import LEAST_NOISE, Targets, choose_rbf
from skadanorm._s3vm.spectral.guidance import guidance_weight, guide
from skadanorm._s3vm.spectral.student import Examples, Student, project
from skadanorm._s3vm.spectral.teacher import Lesson, teach
from skadanorm._s3vm.spectral.tuning import tune

Labeled = TypeVar("Labeled", Prototypes, Rows)

# Choosing costs the cube of the labeled nodes, so more labels are clustered to this.
MOST_LABELED_NODES = 1000
# C times the noise: the hinge is then as steep as the squared loss at a wrong sign.
HINGE_SLOPE = 2.0
DEFAULT_MAX_ITER = 500
# A class without labels scores this far below the mean of the others.
ABSENT_GAP = 10.0
# Square float64 matrices, over all support vectors, that are alive at the peak.
PEAK_MATRICES = 10


@dataclass(frozen=True)
class _Choice:
    """What the labels chose, in the caller's units."""

    gamma: float
    C: float
    C_graph: float
    lesson: Lesson | None


@single_threaded_scipy()
def solve(
    sketch: Sketch,
    settings: Settings,
    class_factors: Array,
    n_labels: int,
    rows: Rows | None = None,
) -> Expansion:
    """Return the model of a sketch of `n_labels` labeled rows, which may be given."""
    totals = np.bincount(
        sketch.labeled.codes, sketch.labeled.weights, len(class_factors)
    )
    is_present = totals * class_factors > 0
    recoded = (np.cumsum(is_present) - 1).astype(np.int32)

    def of_present(labeled: Labeled) -> Labeled:
        kept = is_present[labeled.codes]
        labeled = labeled if kept.all() else labeled.take(kept)
        return replace(labeled, codes=recoded[labeled.codes])

    if is_present.sum() == 1:
        expansion = _constant(sketch.labeled)
    else:
        expansion = _solve_for_present(
            Sketch(of_present(sketch.labeled), sketch.unlabeled),
            settings,
            class_factors[is_present],
            n_labels,
            None if rows is None else of_present(rows),
        )
    return expansion if is_present.all() else _add_absent(expansion, is_present)


def workspace_bytes(n_vectors: int) -> int:
    """Return the peak size of the solver's matrices."""
    return 8 * PEAK_MATRICES * n_vectors**2


def _solve_for_present(
    sketch: Sketch, settings: Settings, factors: Array, n_labels: int, rows: Rows | None
) -> Expansion:
    labeled, unlabeled, n_classes = sketch.labeled, sketch.unlabeled, len(factors)
    if rows is not None and len(rows) == len(labeled):
        rows = None  # the sketch holds them all
    nodes = _labeled_nodes(labeled, rows, n_classes)
    examples = _examples(labeled, rows, n_classes)
    # The more labels the teacher sees only in clusters, the less it has to say.
    detail = len(nodes) / n_labels if nodes.spreads.any() else 1.0
    choice = _choose(unlabeled, nodes, settings, n_classes, detail)
    examples = examples.times(choice.C * factors[examples.rows.codes])

    guidance = calibration = None
    if choice.lesson is not None:
        guidance, calibration = guide(choice.lesson, unlabeled, nodes, factors, detail)
    vectors = _within_budget(labeled, settings.budget_labeled)
    max_iter = settings.max_iter or DEFAULT_MAX_ITER
    student = Student(concatenate(unlabeled, vectors), guidance, choice.gamma, max_iter)
    multiplier = 1.0
    if calibration is None or detail < 1:
        # Without the teacher, through whom held-out labels would leak.
        unguided = replace(student, guidance=None)
        multiplier, calibration = tune(unguided, examples, settings.C is None)
    solution = student.train(examples.times(multiplier))
    if not solution.converged:
        warn_caller(
            f"The SVM solver stopped after {max_iter} iterations, short of "
            "convergence. Raise max_iter, or lower C.",
            ConvergenceWarning,
        )

    dual_coef = solution.coef[:-1].T.copy()
    is_support = solution.activity.max(axis=1) > 0
    if guidance is None and len(vectors) == len(is_support) and is_support.any():
        dual_coef = project(vectors, dual_coef, is_support, choice.gamma)
        vectors = vectors.take(is_support)
    return Expansion(
        unlabeled.centers,
        vectors.centers,
        dual_coef,
        solution.coef[-1].copy(),
        calibration,
        choice.gamma,
        choice.C * multiplier,
        choice.C_graph,
        solution.n_iter,
    )


def _examples(labeled: Prototypes, rows: Rows | None, n_classes: int) -> Examples:
    if rows is not None:
        return Examples(rows, np.zeros(len(rows)), n_classes)
    rows = Rows(
        labeled.centers, np.arange(len(labeled)), labeled.codes, labeled.weights
    )
    return Examples(rows, labeled.spreads, n_classes)


def _labeled_nodes(
    labeled: Prototypes, rows: Rows | None, n_classes: int
) -> Prototypes:
    """Return the labels in as much detail as choosing can afford."""
    size = max(MOST_LABELED_NODES, n_classes)
    if rows is not None and len(labeled) < 0.9 * size:
        return cluster_rows(rows, size, sp.issparse(labeled.centers), [0], None)
    return merge_down(labeled, size)


def _choose(
    unlabeled: Prototypes,
    nodes: Prototypes,
    settings: Settings,
    n_classes: int,
    detail: float,
) -> _Choice:
    everything = concatenate(unlabeled, nodes)
    geometry = Spacing(everything)
    targets = Targets.of(nodes.codes, nodes.weights, n_classes)
    # `targets` has weights of mean 1, and `geometry` its own unit of length.
    slope = HINGE_SLOPE / capped_weights(nodes.weights).mean()
    given_gamma = fixed_gamma(settings.gamma, everything)
    gamma = None if given_gamma is None else given_gamma * geometry.unit
    chosen_gamma, chosen_noise = choose_rbf(geometry, targets, gamma)
    lesson, C_graph = None, settings.C_graph or 0.0
    if len(unlabeled):
        C = settings.C
        share = None if settings.C_graph is None else C_graph / (1 + C_graph)
        noise = (
            None
            if C is None
            else float(np.clip(slope / C, LEAST_NOISE, 1 / LEAST_NOISE))
        )
        lesson = teach(geometry, targets, settings.n_neighbors, gamma, share, noise)
        if share is None:
            C_graph = lesson.graph_share / max(1 - lesson.graph_share, 1e-9)
        # To follow the teacher, kernels must be narrow enough to tell clusters apart.
        chosen_gamma *= max(geometry.local_gamma / chosen_gamma, 1) ** detail
        # And a true label must count no less than a taught one.
        chosen_noise = min(chosen_noise, HINGE_SLOPE / guidance_weight(detail))
    return _Choice(
        given_gamma or float(chosen_gamma / geometry.unit),
        settings.C or float(slope / chosen_noise),
        C_graph,
        lesson,
    )


def _within_budget(labeled: Prototypes, budget: int | None) -> Prototypes:
    """With fewer vectors than classes, the classes have to share them."""
    if budget is None or len(labeled) <= budget:
        return labeled
    return merge_down(replace(labeled, codes=np.zeros_like(labeled.codes)), budget)


def _constant(labeled: Prototypes) -> Expansion:
    nothing = labeled.take([]).centers
    calibration = Calibration.default(1)
    return Expansion(
        nothing, nothing, np.zeros((1, 0)), np.zeros(1), calibration, 1.0, 1.0, 0.0, 0
    )


def _add_absent(expansion: Expansion, is_present: Array) -> Expansion:
    """Give the classes without labels scores that never win."""
    parts = np.column_stack([expansion.dual_coef, expansion.intercept])
    if is_present.sum() == 2:
        parts = class_scores(parts.T).T
    full = np.tile(parts.mean(axis=0), (len(is_present), 1))
    full[:, -1] -= ABSENT_GAP
    full[is_present] = parts
    if len(is_present) == 2:
        full = (full[1:] - full[:1]) / 2
    sharpness = Calibration.default(len(is_present)).sharpness
    sharpness[is_present] = expansion.calibration.sharpness
    return replace(
        expansion,
        dual_coef=full[:, :-1].copy(),
        intercept=full[:, -1].copy(),
        calibration=replace(expansion.calibration, sharpness=sharpness),
    )
