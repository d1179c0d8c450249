"""From a sketch to a model: build a basis, condition it on labels, train the SVM."""

from dataclasses import replace
from warnings import warn

import numpy as np
import scipy.sparse as sp

from skadanorm._base.threads import one_threaded_blas
from skadanorm._s3vm.gp.basis import Basis
from skadanorm._s3vm.gp.posterior import Posterior
from skadanorm._s3vm.model.calibration import Calibration
from skadanorm._s3vm.model.expansion import Expansion
from skadanorm._s3vm.model.state import Model
from skadanorm._s3vm.sketch.prototypes import Rows, concatenate
from skadanorm._s3vm.spectral.absent import add_absent
from skadanorm._s3vm.spectral.cross_validation import tune
from skadanorm._s3vm.spectral.guided import follow
from skadanorm._s3vm.spectral.problem import Problem, given_by
from skadanorm._s3vm.spectral.svm import SVM
from skadanorm._s3vm.spectral.width import choose_width

# Labeled nodes join the unlabeled ones as anchors while that costs little.
CHEAP_ANCHORS = 1000


@one_threaded_blas()
def solve(
    model: Model, rows: Rows | None, posterior: Posterior | None = None
) -> Expansion:
    """Return the function of a model's sketch.

    The labeled rows may be given, and so may their posterior, if one is at hand.
    """
    is_present = model.counts.class_totals * model.class_factors > 0
    problem = _with_possible_prior(Problem.of(model, rows, is_present))
    if problem.n_classes == 1:
        expansion = _constant(problem)
    elif len(problem.unlabeled) == 0 and not problem.metric.is_learned:
        expansion = _supervised(problem)
    elif len(problem.unlabeled) and posterior and is_present.all():
        expansion = follow(posterior, problem)
    else:
        expansion = follow(_condition(problem), problem)
    return expansion if is_present.all() else add_absent(expansion, is_present)


def _condition(problem: Problem) -> Posterior:
    """Build the basis of the sketch, and condition it on the labels."""
    settings, labels, unlabeled = problem.settings, problem.labels, problem.unlabeled
    # Heavy labels say that a class matters, not that its rows are many.
    weights = labels.weights * labels.class_weights.min()
    joining = replace(problem.labeled_nodes, weights=weights)
    if len(unlabeled):
        joining = joining.take(slice(max(CHEAP_ANCHORS - len(unlabeled), 0)))
    n_neighbors = settings.n_neighbors if len(unlabeled) else None
    basis = Basis.of(concatenate(unlabeled, joining), n_neighbors, problem.given_gamma)
    given = given_by(settings, problem.given_gamma, problem.labeled_nodes)
    return Posterior.of(basis, problem.labeled_nodes, labels, problem.metric, given)


def _supervised(problem: Problem) -> Expansion:
    """Return a plain SVM within the budget, calibrated on folds."""
    nodes, labels = problem.labeled_nodes, problem.labels
    gamma, noise = choose_width(nodes, labels, problem.given_gamma)
    svm = SVM.of(problem, problem.metric, gamma, problem.C_for(noise), problem.examples)
    svm, calibration = tune(svm, problem.is_coarse and problem.settings.C is None)
    solution = svm.train(None)
    expansion = svm.expansion(solution, calibration)
    if len(svm.labeled) == len(svm.examples) and not svm.labeled.spreads.any():
        expansion = svm.on_support(expansion, solution)
    if isinstance(problem.class_prior, str):
        return expansion
    totals = np.bincount(problem.labeled.codes, problem.labeled.weights)
    ratios = problem.class_prior / problem.class_prior.sum() * totals.sum() / totals
    # The floor is spread evenly, and must not outweigh a class that is now rare.
    calibration = replace(calibration, floor=calibration.floor * float(ratios.min()))
    return replace(expansion, calibration=calibration).with_offsets(np.log(ratios))


def _with_possible_prior(problem: Problem) -> Problem:
    prior = problem.class_prior
    if len(problem.unlabeled) or not isinstance(prior, str) or prior == "labels":
        return problem
    warn(
        "class_prior='estimate' needs unlabeled rows, and C_graph and "
        "budget_unlabeled above 0. The labels' class shares are used instead."
    )
    return replace(problem, class_prior="labels")


def _constant(problem: Problem) -> Expansion:
    """Return the model of a single class."""
    nothing, metric = problem.labeled.take([]).centers, problem.metric
    if metric.is_learned:
        metric = replace(metric, components=np.ones(nothing.shape[1]))
    parts = np.zeros((1, 0)), np.zeros(1), Calibration.default(1), 1.0, 1.0, 0.0, 0
    return Expansion((nothing,), sp.issparse(nothing), *parts, metric)
