"""Tuning-free logistic regression and a budgeted semi-supervised SVM."""

from skadanorm._adanorm.classifier import AdaNormLogisticClassifier

__all__ = ["AdaNormLogisticClassifier"]
__version__ = "0.1.0"
