import numpy as np
import pytest
from numpy.testing import assert_allclose

from skadanorm.plotting import LabelPoolDisplay
from tests.labeling.data import blobs

plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_suggested_labels_find_the_small_classes_sooner():
    X, codes = blobs([120, 15, 15, 15])
    y = np.array(["a", "b", "c", "d"], object)[codes]
    y[::11] = None
    display = LabelPoolDisplay.from_data(X, y, n_rounds=2, batch_size=3, random_state=0)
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
