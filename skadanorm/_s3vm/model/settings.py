"""The estimator's parameters, checked and in the form that the solvers take."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skadanorm._base.parameters import (
    check_integer,
    check_n_jobs,
    check_option,
    check_real,
    check_shared_parameters,
)
from skadanorm._base.typing import Array

SHARES_TOLERANCE = 0.02  # lets shares be rounded, but not be counts or weights


@dataclass(frozen=True)
class Settings:
    """None stands for "auto", for no cap, or for as many iterations as needed."""

    C: float | None
    C_graph: float | None
    gamma: str | float
    budget_labeled: int | None
    budget_unlabeled: int | None
    solver: str
    maintenance: str
    graph: str
    n_neighbors: int
    max_iter: int | None
    metric: str
    class_prior: str | Array = "labels"  # or a share for each class code

    def basis_size(self, n_labeled: int, n_unlabeled: int) -> int:
        """Return how many support vectors that many rows could give."""
        return sum(map(min, (n_labeled, n_unlabeled), self.capacity(0)))

    def capacity(self, n_classes: int) -> tuple[int, int]:
        """Return a sketch's sizes: the budgets, but with a place for every class."""
        unlabeled = 0 if self.C_graph == 0 else self.budget_unlabeled
        labeled = max(self.budget_labeled or sys.maxsize, n_classes)
        return labeled, sys.maxsize if unlabeled is None else unlabeled


def metric_of(estimator: Any) -> Any:
    """Return `metric`. A given width and the paper's solver are in the units of X."""
    is_in_units = str(estimator.gamma) != "adaptive" or str(estimator.solver) == "sgd"
    is_auto = str(estimator.metric) == "auto"
    return "euclidean" if is_auto and is_in_units else str(estimator.metric)


def read_settings(estimator: Any) -> Settings:
    """Check every parameter but `unlabeled`, `random_state` and given class shares."""
    check_real("C", estimator.C, also=("auto",))
    check_real("C_graph", estimator.C_graph, allow_zero=True, also=("auto",))
    check_real("gamma", estimator.gamma, also=("adaptive", "scale", "auto"))
    check_integer("budget_labeled", estimator.budget_labeled, at_least=1, also=(None,))
    check_integer(
        "budget_unlabeled", estimator.budget_unlabeled, at_least=0, also=(None,)
    )
    check_option("solver", estimator.solver, "spectral", "sgd")
    check_option("maintenance", estimator.maintenance, "projection", "removal")
    check_option("graph", estimator.graph, "knn", "complete")
    check_integer("n_neighbors", estimator.n_neighbors, at_least=1)
    check_integer("max_iter", estimator.max_iter, at_least=1, also=(None,))
    check_n_jobs(estimator.n_jobs)
    check_shared_parameters(estimator)
    check_option("metric", estimator.metric, "auto", "euclidean", "cosine", "learned")
    prior = estimator.class_prior
    if prior is None or np.isscalar(prior):
        check_option("class_prior", prior, "labels", "estimate")
    _check_solver_options(estimator)
    gamma = estimator.gamma
    return Settings(
        C=None if estimator.C == "auto" else float(estimator.C),
        C_graph=None if estimator.C_graph == "auto" else float(estimator.C_graph),
        gamma=str(gamma) if isinstance(gamma, str) else float(gamma),
        budget_labeled=_plain(estimator.budget_labeled),
        budget_unlabeled=_plain(estimator.budget_unlabeled),
        solver=str(estimator.solver),
        maintenance=str(estimator.maintenance),
        graph=str(estimator.graph),
        n_neighbors=int(estimator.n_neighbors),
        max_iter=_plain(estimator.max_iter),
        metric=metric_of(estimator),
    )


def with_class_shares(settings: Settings, prior: Any, classes: Array) -> Settings:
    """Complete the settings by `class_prior`, once the classes are known.

    A dict may also name classes that are yet to come, or that a fold lacks. The
    present ones then keep their proportions.
    """
    if isinstance(prior, str):
        return replace(settings, class_prior=str(prior))
    labels = classes.tolist()
    if hasattr(prior, "keys"):  # a dict, or a pandas Series in any order
        prior = dict(prior.items())
        if not set(labels) <= set(prior):
            raise ValueError(
                f"class_prior names {list(prior)}, but the classes are {labels}."
            )
        labels += [label for label in prior if label not in labels]
        prior = [prior[label] for label in labels]
    try:
        shares = np.array(prior, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"class_prior must hold numbers only: {error}") from error
    if shares.shape != (len(labels),):
        raise ValueError(
            f"class_prior needs one share for each of the classes {labels}, but has "
            f"the shape {shares.shape}."
        )
    if not (shares > 0).all():
        raise ValueError(f"class_prior must be positive, got {shares.tolist()}.")
    if not abs(shares.sum() - 1) <= SHARES_TOLERANCE:
        raise ValueError(f"class_prior must sum to 1, but sums to {shares.sum():g}.")
    shares = shares[: len(classes)]
    return replace(settings, class_prior=shares / shares.sum())


def _check_solver_options(estimator: Any) -> None:
    if estimator.solver != "sgd":
        if estimator.graph == "complete":
            raise ValueError("graph='complete' needs solver='sgd'.")
    elif estimator.metric == "learned":
        raise ValueError("metric='learned' needs solver='spectral'.")
    elif str(estimator.class_prior) != "labels":
        raise ValueError("A class_prior other than 'labels' needs solver='spectral'.")


def _plain(count: Any) -> int | None:
    return None if count is None else int(count)
