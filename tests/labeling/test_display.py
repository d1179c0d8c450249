import numpy as np
import pytest
from numpy.testing import assert_allclose

from skadanorm.plotting import AutomationDisplay, LabelPoolDisplay, SearchDisplay
from tests.labeling.data import blobs, scripted_pool
from tests.s3vm.data import small

plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_suggested_labels_find_the_small_classes_sooner():
    X, codes = blobs([120, 15, 15, 15])
    y = np.array(["a", "b", "c", "d"], object)[codes]
    y[::11] = None
    display = LabelPoolDisplay.from_data(
        X, y, estimator=small(), n_rounds=2, batch_size=3, random_state=0
    )
    assert display.n_labeled.tolist() == [3, 6]
    assert display.errors.shape == (2, 3)
    assert display.errors[-1].mean() < 0.02 < display.random_errors[-1].mean()
    assert_allclose(display.lines_[1].get_ydata(), 100 * display.random_errors.mean(1))


def test_one_class_is_guessed_for_every_row():
    X, y = blobs([30, 30])
    display = LabelPoolDisplay.from_data(X, y, n_rounds=1, batch_size=1, random_state=0)
    assert_allclose([display.errors, display.random_errors], 0.5)


def test_more_labels_than_there_are():
    with pytest.raises(ValueError, match="need 50 labels"):
        LabelPoolDisplay.from_data(*blobs([30, 30]))


@pytest.fixture
def pool_and_truth():
    rng = np.random.default_rng(0)
    chances = rng.beta(0.2, 0.6, 500)
    y = (rng.random(500) < chances).astype(int)
    return scripted_pool(np.column_stack([1 - chances, chances]), y), y


def test_a_search_is_drawn_as_remaining_saw_it(pool_and_truth):
    (pool, y), seen = pool_and_truth, {}
    for n in 99, 102, 99:  # each batch ends on a point of the curve
        rows = pool.suggest(n, find=1)
        left = pool.add(rows, y[rows]).remaining(1)
        seen[np.sum(pool.y_ != -1)] = left.found, left.found + left.high
    found, most = SearchDisplay.from_pool(pool, 1).lines_
    drawn = {
        x: (a, b)
        for (x, a), b in zip(found.get_xydata(), most.get_ydata(), strict=True)
    }
    assert seen.items() <= drawn.items()
    with pytest.raises(ValueError, match="No row has the label"):
        SearchDisplay.from_pool(pool, "absent")


def test_automation_is_drawn_as_the_report_states_it(pool_and_truth):
    pool, y = pool_and_truth
    rows = pool.audit(200)
    report, ax = pool.add(rows, y[rows]).report(), plt.subplots()[1]
    display = AutomationDisplay.from_report(report, ax=ax)
    seen, promised = (line.get_xydata() / 100 for line in ax.lines)
    assert seen[-1] == pytest.approx([1, report.accuracy.estimate], abs=0.02)
    assert len(promised) > 3
    for share, accuracy in promised:
        assert share == pytest.approx(report.share_automated(accuracy))
        assert accuracy < np.interp(share, display.shares, display.accuracies)
