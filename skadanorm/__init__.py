"""Tuning-free logistic regression and a budgeted semi-supervised SVM."""

from skadanorm._adanorm.classifier import AdaNormLogisticClassifier
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier

__all__ = ["AdaNormLogisticClassifier", "BudgetedS3VMClassifier"]
__version__ = "0.2.0"
