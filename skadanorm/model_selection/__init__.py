"""Cross-validation, scoring and baselines for data in which some rows are unlabeled."""

from skadanorm.model_selection._labeled_only import LabeledOnlyClassifier
from skadanorm.model_selection._masking import mask_labels
from skadanorm.model_selection._scoring import labeled_scorer
from skadanorm.model_selection._split import SemiSupervisedSplit

__all__ = [
    "LabeledOnlyClassifier",
    "SemiSupervisedSplit",
    "labeled_scorer",
    "mask_labels",
]

mask_labels.__module__ = __name__  # what a pickle names must not move
