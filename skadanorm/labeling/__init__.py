"""From no labels to a model that you can trust: see :doc:`/labeling`."""

from skadanorm.labeling._models import RenamedClassifier
from skadanorm.labeling._pool import LabelPool
from skadanorm.labeling._report import AuditReport

__all__ = ["AuditReport", "LabelPool", "RenamedClassifier"]
