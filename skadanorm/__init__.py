"""Tuning-free logistic regression and a budgeted semi-supervised SVM."""

from importlib.util import find_spec as _find_spec

if _find_spec("skadanorm._data.csr_check") is None:
    raise ImportError(
        f"skadanorm was imported from {__path__[0]}, a source folder without compiled "
        "modules, which hides any installed copy. Start Python in another folder, or "
        "build the modules in place by running, in the clone: pip install -e ."
    )

from skadanorm._adanorm.classifier import AdaNormLogisticClassifier
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier

__all__ = ["AdaNormLogisticClassifier", "BudgetedS3VMClassifier"]
__version__ = "0.4.0"
