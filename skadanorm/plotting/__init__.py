"""Pictures of convergence, of a budget's cost, and of what rows and labels are worth.

Drawing needs matplotlib, which the extra ``skadanorm[plot]`` brings.
"""

from skadanorm.plotting._budget_curve import BudgetCurveDisplay
from skadanorm.plotting._convergence import MarginConvergenceDisplay
from skadanorm.plotting._label_curve import LabelCurveDisplay
from skadanorm.plotting._label_pool import LabelPoolDisplay

__all__ = [
    "BudgetCurveDisplay",
    "LabelCurveDisplay",
    "LabelPoolDisplay",
    "MarginConvergenceDisplay",
]
