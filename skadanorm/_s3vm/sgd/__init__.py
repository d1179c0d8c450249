"""The budgeted semi-supervised SVM by stochastic subgradient descent."""

from skadanorm._s3vm.sgd.solver import train, workspace_bytes
from skadanorm._s3vm.sgd.state import (
    SGDSettings,
    SGDState,
    calibration_sample,
    expansion,
    start,
)

__all__ = [
    "SGDSettings",
    "SGDState",
    "calibration_sample",
    "expansion",
    "start",
    "train",
    "workspace_bytes",
]
