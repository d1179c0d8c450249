"""The slow work, done on a copy of the pool in a thread, while the user reads."""

from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

# A plan must last through its own round and the next, since it may repeat the rows
# that were answered meanwhile. This many do at three rows a second and 15 s a round.
ROWS_AHEAD = 100
DRAWS = "draw", "redraw"  # more rows for the audit, or a new audit
AUDIT_SIZE = 100  # unless the user chooses: it gives the accuracy to about 5 points


class Task(NamedTuple):
    """What the user is doing."""

    mode: str  # "label", "find", "check", "audit" or "report"; or one of DRAWS
    argument: Any = None  # the class to find, or how many rows to draw


class Proposal(NamedTuple):
    """The model's class for a row."""

    label: Any
    probability: float


@dataclass
class Plan:
    """What one version of the pool says about a task."""

    task: Task
    version: Any
    rows: list[int] = field(default_factory=list)
    proposals: dict[int, Proposal] = field(default_factory=dict)
    remaining: Any = None
    report: Any = None
    problem: str = ""


class Planner:
    """Makes one plan at a time. Its thread shares nothing that can change."""

    def __init__(self) -> None:
        self._future: Future[Plan] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether a plan has been started and not yet collected."""
        return self._future is not None

    def start(
        self, pool: Any, plan: Plan, shown: int | None, passed: frozenset[int]
    ) -> None:
        """Begin to fill in a plan for the rows after the one that is shown."""
        thread = ThreadPoolExecutor(1, "skadanorm-planner")
        self._future = thread.submit(_fill, plan, copy(pool), shown, passed)
        thread.shutdown(wait=False)  # it ends with its plan, so no widget keeps one

    def collect(self, *, wait: bool) -> Plan | None:
        """Return the plan that was started, if it is ready."""
        if self._future is None or not (wait or self._future.done()):
            return None
        future, self._future = self._future, None
        return future.result()


def _fill(plan: Plan, pool: Any, shown: int | None, passed: frozenset[int]) -> Plan:
    mode, argument = plan.task
    try:
        if mode in ("audit", "report"):
            plan.report = pool.report()
            return plan
        if mode in DRAWS:  # the pool itself then finds the model solved
            plan.rows = pool.audit(argument, new=mode == "redraw").tolist()
            return plan
        if mode == "check":
            suspects = pool.suspects()
            plan.rows = suspects[~np.isin(suspects, list(passed))][:ROWS_AHEAD].tolist()
        elif mode == "find":
            plan.rows = pool.suggest(ROWS_AHEAD, find=argument).tolist()
            plan.remaining = pool.remaining(argument)
        else:
            # The row on show is about to be answered, so look for rows unlike it.
            ahead = pool if shown is None else copy(pool).skip(shown)
            plan.rows = ahead.suggest(ROWS_AHEAD).tolist()
        if plan.rows and len(pool._learner.answers.classes) > 1:
            plan.proposals = dict(zip(plan.rows, propose(pool, plan.rows), strict=True))
    except ValueError as error:  # as for a class_prior that lacks a class
        plan.problem = str(error)
    return plan


def describe_remaining(left: Any) -> str:
    """Lead with the bound, since the estimate can be far off."""
    bound = f"at most {left.high:,} left, 9 times in 10"
    return f"{left.found:,} found; {bound} (a rough guess: {left.estimate:,.0f})"


def propose(pool: Any, rows: Any) -> list[Proposal]:
    """Return the model's class for each of these rows of the pool."""
    probabilities = pool._probabilities(rows)
    labels = pool._learner.answers.classes[probabilities.argmax(axis=1)]
    return list(map(Proposal, labels.tolist(), probabilities.max(axis=1).tolist()))
