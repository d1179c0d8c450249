import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

from skadanorm._s3vm.gp.labels import Labels
from skadanorm._s3vm.gp.shares import selection_offsets, shares_of_labels
from tests.s3vm.data import points


@pytest.mark.parametrize(
    ("counts", "low", "high"), [((6, 4), 0.5, 0.55), ((95, 5), 0.92, 0.95)]
)
def test_proportions_are_evened_only_as_far_as_chance_explains(counts, low, high):
    assert low < shares_of_labels(np.array(counts))[0] < high


def offsets_after(chance):
    """Pick 200 rows of a known model, and return the estimate of the log-odds' bias."""
    rng = np.random.default_rng(0)
    y = (rng.random(20_000) < 0.05).astype(int)
    logits = 3 * (rng.normal(size=len(y)) + 3 * y) - 4.5 + logit(0.05)
    chances, bias = chance(y, logits)
    rows = rng.choice(len(y), 200, replace=False, p=chances / chances.sum())
    both = np.outer(logits + bias, [-0.5, 0.5])
    labels, shares = Labels.of(points(both[rows], y[rows])), np.full(2000, 1 / 2000)
    return np.diff(selection_offsets(both[rows], labels, both[:2000], shares))[0]


def test_picking_by_class_is_undone():
    found = offsets_after(lambda y, _: (np.where(y, 19.0, 1), np.log(19)))
    assert found == pytest.approx(-np.log(19), abs=0.6)


@pytest.mark.parametrize(
    "chance",
    [lambda z: 1 + 0 * z, lambda z: np.exp(-np.abs(z)), expit],
    ids=["at random", "the uncertain", "the likely"],
)
def test_picking_by_the_rows_alone_needs_no_correction(chance):
    assert abs(offsets_after(lambda _, logits: (chance(logits), 0))) < 0.2


@pytest.mark.parametrize(("n_rare", "is_corrected"), [(15, True), (4, False)])
def test_equal_counts_are_a_sign_of_picking_by_class(n_rare, is_corrected):
    """The classes overlap too much for the labels' scores alone to show it."""
    logits = np.outer(norm.ppf(np.linspace(0.01, 0.99, 300)), [-0.5, 0.5])
    own = logits[5::10] + np.array([-0.1, 0.1])
    codes = (np.arange(30) >= 30 - n_rare).astype(int)
    found = selection_offsets(
        own, Labels.of(points(own, codes)), logits, np.full(300, 1 / 300)
    )
    assert (np.diff(found)[0] < -0.5) == is_corrected
