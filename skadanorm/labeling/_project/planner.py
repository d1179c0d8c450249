"""The slow work, done on a copy of the pool in a thread, while the user reads."""

from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from skadanorm.labeling._audit import reported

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


def start_plan(pool: Any, task: Task, shown: int | None) -> Future[Plan]:
    """Plan the rows after the one on show. The thread shares nothing that changes."""
    thread = ThreadPoolExecutor(1, "skadanorm-planner")
    future = thread.submit(_plan, copy(pool), task, shown)
    thread.shutdown(wait=False)  # it ends with its plan, so no widget keeps one
    return future


def _plan(pool: Any, task: Task, shown: int | None) -> Plan:
    plan, (mode, argument) = Plan(task, pool._log), task
    try:
        if mode in ("audit", "report"):
            plan.report = report_of(pool)
            return plan
        if mode in DRAWS:  # the pool itself then finds the model solved
            plan.rows = pool.audit(argument, new=mode == "redraw").tolist()
            return plan
        if mode == "check":
            plan.rows = pool.suspects().tolist()
        elif mode == "find":
            plan.rows = pool.suggest(ROWS_AHEAD, find=argument).tolist()
            plan.remaining = pool.remaining(argument)
        else:
            # The row on show is about to be answered, so look for rows unlike it.
            ahead = pool if shown is None else copy(pool).skip(shown)
            plan.rows = ahead.suggest(ROWS_AHEAD).tolist()
        rows, classes = plan.rows[:ROWS_AHEAD], pool.classes_
        if rows and len(classes) > 1:
            probabilities = pool._learner.probabilities(np.array(rows))
            for row, chances in zip(rows, probabilities, strict=True):
                label = classes.item(chances.argmax())
                plan.proposals[row] = Proposal(label, float(chances.max()))
    except ValueError as error:  # as for a class_prior that lacks a class
        plan.problem = str(error)
    return plan


def report_of(pool: Any) -> Any:
    """Return the pool's report, or None if no audited row has a label."""
    return reported(pool._log.state) and pool.report()


def describe_remaining(left: Any) -> str:
    """Lead with the bound, since the estimate can be far off."""
    bound = f"at most {left.high:,} left, 9 times in 10"
    return f"{left.found:,} found; {bound} (a rough guess: {left.estimate:,.0f})"
