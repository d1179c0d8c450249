"""From no labels to a model that you can trust: see :doc:`/labeling`."""

from typing import TYPE_CHECKING

from skadanorm.labeling._models import RenamedClassifier
from skadanorm.labeling._pool import LabelPool
from skadanorm.labeling._report import AuditReport

# Without LabelWidget, so that `import *` needs no extra.
__all__ = ["AuditReport", "LabelPool", "RenamedClassifier"]

if TYPE_CHECKING:
    from skadanorm.labeling._widget.widget import LabelWidget as LabelWidget


def __getattr__(name: str) -> type:
    if name != "LabelWidget":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from skadanorm.labeling._widget.widget import LabelWidget
    except ModuleNotFoundError as error:
        raise ImportError(
            f"LabelWidget needs {error.name}. Install skadanorm with its extra "
            '"widget"; in a clone: pip install ".[widget]"'
        ) from error
    return LabelWidget
