"""From no labels to a model that you can trust: see :doc:`/labeling`."""

from skadanorm.labeling._pool import LabelPool

__all__ = ["LabelPool"]
