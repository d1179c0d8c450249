"""How many rows of a class are left, from the answers alone.

Suppose that some number are left. Then each row that was read had a known chance to be
a find, had it been drawn at random. A search is assumed to do no worse than that. The
bound is the largest number under which the finds were not implausibly few.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binom
from sklearn.utils import Bunch

from skadanorm._base.typing import Array
from skadanorm.labeling._answers import Answers
from skadanorm.labeling._evidence import PICKED, RANDOM, Evidence
from skadanorm.labeling._intervals import RISK
from skadanorm.labeling._log import State

# The search's test sets the chance of a find against this share of it. With 0, one late
# find would undo all evidence; with more, a run without finds would prove less.
RIVAL_RATE = 0.1
# Where there are both kinds of evidence, the audited rows' own test gets this much.
AUDITS_RISK = RISK / 5
# The estimate takes a search's yield to halve with each doubling of the rows read,
# unless more finds than these say otherwise. A ratio of few finds is wild.
PRIOR_FINDS = 5


@dataclass(frozen=True)
class Run:
    """Rows in the order they were read."""

    is_find: Array  # or may be one, having no label
    n_found_since: Array  # this row included
    n_open: Array  # just before it was read

    def chances(self, n_left: int) -> Array:
        """Return each row's chance to be a find, had it been drawn at random."""
        return np.minimum((n_left + self.n_found_since) / self.n_open, 1)

    def ran_dry(self, n_left: int, risk: float) -> bool:
        """Whether some stretch up to now has too few finds.

        This is Page's likelihood ratio. Unlike the best of the stretches' own tests,
        it allows for having tried them all.
        """
        drop = 1 - RIVAL_RATE
        logs = np.log1p(-drop * self.is_find) - np.log1p(-drop * self.chances(n_left))
        return bool(np.cumsum(logs[::-1]).max() >= -np.log(risk))

    def chance_of_at_most(self, n_finds: int, n_left: int) -> float:
        """Return the chance of no more finds, for rows that were drawn at random."""
        return binom.cdf(n_finds, len(self.is_find), self.chances(n_left).mean())


def count_remaining(label: Any, state: State) -> Bunch:
    """Return what `LabelPool.remaining` does."""
    answers, read = Answers(state.answers), state.evidence.in_order()
    rows, n_reserved = np.array([*read], np.int64), len(state.pending())
    code, codes = answers.code_of(label), answers.codes_at(rows)
    found = int((answers.codes_at(answers.rows) == code).sum())
    n_unlabeled = state.n_rows - len(answers.rows)
    n_unread = state.n_rows - len(np.union1d(answers.asked, rows))
    n_unknown = n_unlabeled - n_unread  # read, and left without a label

    is_member = codes == code
    is_find = is_member | (codes < 0)
    n_open = n_unread + np.arange(len(rows), 0, -1)
    is_random = np.array([by is RANDOM for by in read.values()], bool)
    is_search = np.array([by == label for by in read.values()], bool)
    either = is_random | is_search
    audited = Run(is_find[is_random], _since(is_member)[is_random], n_open[is_random])
    # Finds that were picked by hand would only make the search look more thorough.
    searched = Run(is_find[either], _since(is_member[either]), n_open[either])

    high, left = n_unread, found / len(answers.rows) * n_unlabeled
    n_drawn, n_hits = int(is_random.sum()), int(is_member[is_random].sum())
    if n_drawn:
        high = _audits_bound(audited, n_unread, RISK)
        left = _least(lambda n: audited.chances(n).sum() >= n_hits, n_unread)
    if is_search.any():
        bound = _search_bound(searched, audited, n_unread)
        # Audited rows can show that the search is missing a kind of row.
        if not n_drawn or audited.chance_of_at_most(n_hits - 1, bound) < 1 - RISK:
            held_back = binom.isf(RISK, found + bound, n_reserved / max(n_unread, 1))
            high = min(bound + min(int(held_back), n_reserved), n_unread)
            left = _extrapolated(is_member[is_search], n_unread)
    high += n_unknown
    return Bunch(found=found, estimate=float(min(left, high)), high=int(high))


def search_curve(label: Any, state: State, n_points: int) -> Array:
    """Return the rows read, found, and at most left, since the first that counts."""
    points, items = [], [*state.evidence.in_order().items()]
    start = next((at for at, (_, by) in enumerate(items) if by is not PICKED), 0)
    for end in np.unique(np.linspace(start, len(items), n_points).round().astype(int)):
        rows = state.answers.keys() - dict(items[end:])
        answers = {row: state.answers[row] for row in rows}
        then = State(state.n_rows, answers, evidence=Evidence(dict(items[:end])))
        if any(answer.label == label for answer in answers.values()):
            left = count_remaining(label, then if end < len(items) else state)
            points.append((len(answers), left.found, left.high))
    return np.transpose(points)


def _audits_bound(run: Run, n_unread: int, risk: float) -> int:
    n_finds = int(run.is_find.sum())
    return _least(lambda n: run.chance_of_at_most(n_finds, n + 1) <= risk, n_unread)


def _search_bound(searched: Run, audited: Run, n_unread: int) -> int:
    risk = RISK
    if len(audited.is_find):
        n_unread = _audits_bound(audited, n_unread, AUDITS_RISK)
        risk -= AUDITS_RISK
    return _least(lambda n: searched.ran_dry(n + 1, risk), n_unread)


def _extrapolated(is_find: Array, n_unread: int) -> float:
    """Return the finds to come, if each doubling of the effort repays as the last."""
    n_read = len(is_find)
    before = is_find[n_read // 4 : n_read // 2].sum()
    last = is_find[n_read // 2 :].sum()
    ratio = min((last + PRIOR_FINDS) / (before + 2 * PRIOR_FINDS), 2)  # 2 at random
    doublings = np.log2(1 + n_unread / n_read)
    steps = np.arange(np.ceil(doublings))
    return float(last * ratio ** (steps + 1) @ np.minimum(doublings - steps, 1))


def _least(holds: Callable[[int], Any], most: int) -> int:
    """Return the least count from which on a test holds, or `most`."""
    return bisect_left(range(most), True, key=holds)


def _since(flags: Array) -> Array:
    return np.cumsum(flags[::-1])[::-1]
