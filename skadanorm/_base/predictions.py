"""Probabilities whose largest is the predicted class, even where they round alike."""

import numpy as np

from skadanorm._base.typing import Array


def winners(scores: Array) -> Array:
    """Return each row's class code. A single column is positive for the second."""
    if scores.shape[1] == 1:
        return (scores[:, 0] > 0).astype(np.intp)
    return scores.argmax(axis=1)


def agreeing_with(scores: Array, probabilities: Array) -> Array:
    """Raise by one bit, in place, each winner that rounding has tied with another.

    Far from all support vectors, scores differ by far less than a probability can.
    Logarithms of probabilities may be passed too.
    """
    codes = winners(scores)
    tied = np.flatnonzero(probabilities.argmax(axis=1) != codes)
    highest = probabilities[tied].max(axis=1)
    probabilities[tied, codes[tied]] = np.nextafter(highest, np.inf)
    return probabilities
