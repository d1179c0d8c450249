"""The estimator's parameters, checked and in the form that the solvers take."""

import math
from dataclasses import dataclass
from typing import Any

from skadanorm._base.parameters import (
    check_integer,
    check_n_jobs,
    check_option,
    check_real,
    check_shared_parameters,
)
from skadanorm._base.persistence import stored_as


@stored_as("s3vm.settings")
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

    def basis_size(self, n_labeled: int, n_unlabeled: int) -> int:
        """Return how many support vectors that many rows could give."""
        if self.C_graph == 0:
            n_unlabeled = 0
        counts = (n_labeled, self.budget_labeled), (n_unlabeled, self.budget_unlabeled)
        return int(sum(min(n, math.inf if cap is None else cap) for n, cap in counts))


def read_settings(estimator: Any) -> Settings:
    """Check every parameter but `unlabeled` and `random_state`."""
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
    if estimator.graph == "complete" and estimator.solver != "sgd":
        raise ValueError("graph='complete' needs solver='sgd'.")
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
    )


def _plain(count: Any) -> int | None:
    return None if count is None else int(count)
