import numpy as np
import pytest

from skadanorm._s3vm.spectral.priors import class_proportions


@pytest.mark.parametrize(
    ("counts", "low", "high"), [((6, 4), 0.5, 0.55), ((95, 5), 0.92, 0.95)]
)
def test_proportions_are_evened_only_as_far_as_chance_explains(counts, low, high):
    assert low < class_proportions(np.array(counts))[0] < high
