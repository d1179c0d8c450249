"""Tuning-free logistic regression and a budgeted semi-supervised SVM."""

__version__ = "0.1.0"
