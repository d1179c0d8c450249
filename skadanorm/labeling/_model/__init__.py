"""The door through which `labeling` reaches the solver.

An `Index` builds the basis of a pool's rows, `Conditioned` conditions it on labels, and
its `classifier` is the SVM that follows that posterior.
"""

from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm.labeling._model.classifier import check_parameters
from skadanorm.labeling._model.conditioned import Conditioned
from skadanorm.labeling._model.guessed import Guessed
from skadanorm.labeling._model.index import Index
from skadanorm.labeling._model.mixing import fit_update, update
from skadanorm.labeling._model.smoothing import Smoother
from skadanorm.labeling._model.upgrades import upgrade_format_2, upgrade_format_3

__all__ = [
    "BudgetedS3VMClassifier",
    "Conditioned",
    "Guessed",
    "Index",
    "Smoother",
    "check_parameters",
    "fit_update",
    "update",
    "upgrade_format_2",
    "upgrade_format_3",
]
