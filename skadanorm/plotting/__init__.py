"""Pictures of convergence, of the worth of unlabeled rows, and of a budget's cost.

Drawing needs matplotlib, which the extra ``skadanorm[plot]`` brings.
"""

from skadanorm.plotting._budget_curve import BudgetCurveDisplay
from skadanorm.plotting._convergence import MarginConvergenceDisplay
from skadanorm.plotting._label_curve import LabelCurveDisplay

__all__ = ["BudgetCurveDisplay", "LabelCurveDisplay", "MarginConvergenceDisplay"]
