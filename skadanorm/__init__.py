"""Tuning-free logistic regression and a budgeted semi-supervised SVM."""

import sys as _sys

from skadanorm import margin, model_selection
from skadanorm._adanorm.classifier import AdaNormLogisticClassifier
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier

__all__ = ["AdaNormLogisticClassifier", "BudgetedS3VMClassifier"]
__version__ = "0.3.0"

# Pickles of release 0.1 name `mask_labels` and `margin_path` by these private modules.
_sys.modules["skadanorm._masking"] = model_selection
_sys.modules["skadanorm._adanorm.path"] = margin
