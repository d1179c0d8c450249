"""Pictures of convergence, budgets, searches, audits, and what labels are worth.

Drawing needs matplotlib, which the extra ``skadanorm[plot]`` brings.
"""

from skadanorm.plotting._automation import AutomationDisplay
from skadanorm.plotting._budget_curve import BudgetCurveDisplay
from skadanorm.plotting._convergence import MarginConvergenceDisplay
from skadanorm.plotting._label_curve import LabelCurveDisplay
from skadanorm.plotting._label_pool import LabelPoolDisplay
from skadanorm.plotting._search import SearchDisplay

__all__ = [
    "AutomationDisplay",
    "BudgetCurveDisplay",
    "LabelCurveDisplay",
    "LabelPoolDisplay",
    "MarginConvergenceDisplay",
    "SearchDisplay",
]
