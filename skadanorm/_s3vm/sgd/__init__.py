"""The budgeted semi-supervised SVM by stochastic subgradient descent."""

from skadanorm._s3vm.sgd.solver import train, workspace_bytes
from skadanorm._s3vm.sgd.state import (
    SGDState,
    add_classes,
    calibration_sample,
    expansion,
    start,
    upgrade_format_1,
)

__all__ = [
    "SGDState",
    "add_classes",
    "calibration_sample",
    "expansion",
    "start",
    "train",
    "upgrade_format_1",
    "workspace_bytes",
]
