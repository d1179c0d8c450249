"""Weights of rows and of classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skadanorm._base.typing import Array
from skadanorm._data.features import LARGEST_VALUE


def check_sample_weight(sample_weight: Any, n_rows: int) -> Array:
    """Return one finite, non-negative float64 weight a row. Do not write to it.

    A weight that is negligible beside the largest comes back as zero.
    """
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.asarray(sample_weight, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers only: {error}") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, expected {(n_rows,)}."
        )
    if isinstance(sample_weight, np.ma.MaskedArray):
        weights = np.where(sample_weight.mask, np.nan, weights)
    return _weights_in_range(weights)


def _weights_in_range(weights: Array) -> Array:
    limit = LARGEST_VALUE[weights.dtype]
    smallest, largest = weights.min(initial=limit), weights.max(initial=0)
    if not (smallest >= 0 and largest <= limit):
        row = int(np.argmin((weights >= 0) & (weights <= limit)))
        raise ValueError(
            f"sample_weight must be between 0 and {limit:g}, neither negative nor NaN; "
            f"row {row} has {weights[row]}."
        )
    if 0 < largest < limit**-2:
        raise ValueError(
            f"sample_weight is too small to compute with: its largest is {largest:g}, "
            f"and must be 0 or at least {limit**-2:g}. Rescale it."
        )
    # Weights such as exp(-distance) may be all but zero; dividing by them overflows.
    negligible = largest / limit
    if smallest < negligible:
        return np.where(weights < negligible, 0.0, weights)
    return weights


def check_weighted_classes(totals: Array, classes: Array) -> None:
    """Require that at least two of the classes have a positive total weight."""
    present = classes[totals > 0]
    if len(present) == 0:
        raise ValueError(
            "Every labeled row has a weight of zero: check sample_weight and "
            "class_weight."
        )
    if len(present) == 1:
        raise ValueError(
            "At least two classes are needed, but the labeled rows with a positive "
            f"weight hold only one class: {present.tolist()[0]!r}."
        )


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    """Return each class's multiplier, given the classes' total sample weights."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        labels = classes.tolist()
        strangers = [label for label in class_weight if label not in labels]
        # A fold may lack a class, so a stranger alone is no mistake.
        if strangers and any(label not in class_weight for label in labels):
            raise ValueError(
                f"class_weight names {strangers}, but the classes are {labels}."
            )
        return np.array([class_weight.get(label, 1.0) for label in labels], float)
    present = totals > 0
    even_share = totals.sum() / max(present.sum(), 1)
    return np.divide(even_share, totals, out=np.ones(len(totals)), where=present)
