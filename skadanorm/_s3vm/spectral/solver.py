"""From a sketch to a model: ask the labels, form an opinion, train the SVM."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from skadanorm._base.threads import single_threaded_scipy
from skadanorm._base.typing import Array
from skadanorm._base.warnings import warn_caller
from skadanorm._s3vm.model.calibration import Calibration
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.model.state import Model
from skadanorm._s3vm.sketch.prototypes import Prototypes, Rows, concatenate
from skadanorm._s3vm.sketch.ward import merge_down
from skadanorm._s3vm.spectral.absent import add_absent
from skadanorm._s3vm.spectral.cross_validation import N_FOLDS, tune
from skadanorm._s3vm.spectral.guidance import (
    calibrate_by_opinion,
    guidance_weight,
    guide,
)
from skadanorm._s3vm.spectral.opinion import (
    Opinion,
    PoolOpinion,
    form_opinion,
    opinion_of_labels,
)
from skadanorm._s3vm.spectral.priors import class_shares, with_shares
from skadanorm._s3vm.spectral.problem import HINGE_SLOPE, Problem
from skadanorm._s3vm.spectral.supervised import NARROWEST, Supervised
from skadanorm._s3vm.spectral.svm import SVM, Guidance

DEFAULT_MAX_ITER = 500
# Below this resolution the posterior is a poor judge of C and of probabilities.
COARSE = 0.5


@single_threaded_scipy()
def solve(model: Model, rows: Rows | None) -> Expansion:
    """Return the function of a model's sketch. The labeled rows may be given."""
    is_present = model.counts.class_totals * model.class_factors > 0
    problem = Problem.of(model, rows, is_present)
    if problem.n_classes == 1:
        return add_absent(_constant(problem), is_present)
    supervised = Supervised.of(
        problem.labeled_nodes, problem.targets, problem.metric, problem.given_gamma
    )
    if problem.given_noise is not None:
        supervised = replace(supervised, noise=problem.given_noise)
    pool = form_opinion(problem, supervised)
    expansion = _train(problem, supervised, pool)
    shares = pool.class_shares if pool else _class_shares(problem, supervised)
    if shares is not None:
        expansion = with_shares(expansion, problem, shares)
    return expansion if is_present.all() else add_absent(expansion, is_present)


def _train(
    problem: Problem, supervised: Supervised, pool: PoolOpinion | None
) -> Expansion:
    settings, examples = problem.settings, problem.examples
    gamma, C = _gamma_and_C(problem, supervised, pool)
    costs = C * examples.weights * problem.class_factors[examples.codes]
    labeled = _within_budget(problem.labeled, settings.budget_labeled)
    unlabeled = problem.unlabeled if pool else problem.unlabeled.take([])
    svm = SVM(
        concatenate(unlabeled, labeled),
        supervised.metric,
        gamma,
        replace(examples, weights=costs),
        problem.n_classes,
        settings.max_iter or DEFAULT_MAX_ITER,
    )
    guidance, multiplier, calibration = _guide_and_tune(problem, supervised, pool, svm)
    solution = svm.train(multiplier, guidance)
    if not solution.converged:
        warn_caller(
            f"The SVM solver stopped after {svm.max_iter} iterations, short of "
            "convergence. Raise max_iter, or lower C.",
            ConvergenceWarning,
        )

    dual_coef = solution.coef[:-1].T.copy()
    is_support = solution.activity.max(axis=1) > 0
    has_rows = len(labeled) == len(examples) and not labeled.spreads.any()
    if guidance is None and has_rows and is_support.any():
        dual_coef, labeled = (
            svm.project(dual_coef, is_support),
            labeled.take(is_support),
        )
    share = pool.graph_share if pool else 0.0
    return Expansion(
        (unlabeled.centers, labeled.centers),
        sp.issparse(svm.vectors.centers),
        dual_coef,
        solution.coef[-1].copy(),
        calibration,
        gamma,
        C * multiplier,
        settings.C_graph or share / max(1 - share, 1e-9),
        solution.n_iter,
        supervised.metric,
        np.append(pool.reach, np.ones(len(labeled))) if pool else None,
    )


def _guide_and_tune(
    problem: Problem, supervised: Supervised, opinion: Opinion | None, svm: SVM
) -> tuple[Guidance | None, float, Calibration]:
    """Return the SVM's guidance, a multiplier of its costs, and its calibration."""
    is_coarse = (
        problem.resolution < COARSE
        and len(problem.examples) >= N_FOLDS * problem.n_classes
    )
    if opinion is None and problem.metric.is_learned and not is_coarse:
        # Cross-validation would be fooled by a metric that has seen the labels.
        opinion = opinion_of_labels(supervised)
    guidance = None if opinion is None else guide(problem, opinion)
    if opinion is not None and not is_coarse:
        return guidance, 1.0, calibrate_by_opinion(problem, opinion)
    return guidance, *tune(svm, is_coarse and problem.settings.C is None)


def _class_shares(problem: Problem, supervised: Supervised) -> Array | None:
    return class_shares(
        problem,
        lambda: (supervised.scores(problem.unlabeled), supervised.held_out_scores),
    )


def _gamma_and_C(
    problem: Problem, supervised: Supervised, pool: PoolOpinion | None
) -> tuple[float, float]:
    gamma, noise = supervised.gamma, supervised.noise
    if pool is not None and not problem.metric.is_learned:
        # To follow the opinion, kernels must be narrow enough to tell prototypes apart.
        wanted = np.clip(gamma, pool.local_gamma, NARROWEST * pool.local_gamma)
        gamma *= (wanted / gamma) ** problem.resolution
        # And a true label must count no less than a believed one.
        noise = min(noise, HINGE_SLOPE / guidance_weight(problem))
    C = problem.settings.C or problem.hinge_slope / noise
    return problem.given_gamma or float(gamma), C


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
