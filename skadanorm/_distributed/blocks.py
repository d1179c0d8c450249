"""Dask collections as aligned, validated partitions."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from warnings import warn

import dask
import dask.array as da
import numpy as np
from sklearn.utils import get_tags

from skadanorm._base.typing import Array
from skadanorm._data.features import advice_on_nan, check_features
from skadanorm._data.labeled_rows import count_rows
from skadanorm._data.labels import UNLABELED, Labels, encode, read_labels
from skadanorm._data.tables import mixed_columns
from skadanorm._data.times import Kinds, time_kinds
from skadanorm._data.weights import check_sample_weight
from skadanorm._distributed.shuffles import shuffled_apart, with_ordered_writes

# More distinct labels than this are not classes, and must not travel.
MOST_CLASSES = 100_000


def fold(results: list[Any], reducer: Callable[[Any, Any], Any], client: Any) -> Any:
    """Reduce delayed results pairwise, in a tree set by their number."""
    while len(results) > 1:
        pairs = zip(results[::2], results[1::2], strict=False)
        odd_one = results[-1:] if len(results) % 2 else []
        results = [dask.delayed(reducer)(*pair) for pair in pairs] + odd_one
    return results[0].compute(scheduler=client)


@dataclass(frozen=True)
class Blocks:
    """A collection's delayed blocks of whole rows, and their lengths."""

    parts: list[Any]
    lengths: list[int]
    client: Any  # None leaves the choice to Dask

    @classmethod
    def of(cls, data: Any, client: Any, fix_order: bool) -> "Blocks":
        """Take a Dask array, data frame or series apart."""
        lengths = None
        if isinstance(data, da.Array):
            data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
            parts = list(data.to_delayed(optimize_graph=not fix_order).ravel())
            if not np.isnan(data.shape[0]):
                lengths = list(data.chunks[0])
        else:
            # Optimised apart, X and y would each redo a shuffle, in its own order.
            parts = data.to_delayed(optimize_graph=False)
        if fix_order:
            parts = with_ordered_writes(parts)
        if hasattr(data, "columns") and data.ndim == 2:
            # A partition may hold its columns in another order.
            parts = [part[list(data.columns)] for part in parts]
        if lengths is None:
            counts = map(dask.delayed(count_rows), parts)
            lengths = list(dask.compute(*counts, scheduler=client))
        return cls(parts, lengths, client)

    def survey(self, mapper: Callable[..., Any], reducer: Callable[..., Any]) -> Any:
        """Fold `mapper(block)` over the blocks."""
        return fold(list(map(dask.delayed(mapper), self.parts)), reducer, self.client)

    def cut_like(self, other: "Blocks", name: str) -> list[Any]:
        """For each block of `other`, return the slices that hold the same rows."""
        if sum(self.lengths) != sum(other.lengths):
            raise ValueError(
                f"X and {name} have inconsistent numbers of samples: "
                f"{sum(other.lengths)} and {sum(self.lengths)}."
            )
        # NumPy 1 would count in 32 bits on Windows.
        stops, others = (np.cumsum(b.lengths, dtype=np.int64) for b in (self, other))
        starts = stops - self.lengths
        pieces = []
        for stop, length in zip(others, other.lengths, strict=True):
            begins = np.maximum(starts, stop - length) - starts
            ends = np.minimum(stops, stop) - starts
            overlapping = np.flatnonzero(begins < ends)
            pieces.append(
                [(self.parts[i], int(begins[i]), int(ends[i])) for i in overlapping]
            )
        return pieces


def read_blocks(
    X: Any, y: Any, sample_weight: Any, client: Any
) -> tuple[Blocks, Blocks, Blocks | None]:
    """Take the collections apart, so that their rows come in one order."""
    given = {"X": X, "y": y}
    if sample_weight is not None:
        given["sample_weight"] = sample_weight
    for name, data in given.items():
        if not hasattr(type(data), "to_delayed") or getattr(data, "ndim", 0) == 0:
            raise TypeError(
                f"{name} must be a Dask array, data frame or series, got "
                f"{type(data).__name__}. For data in memory, call the estimator's fit."
            )
    apart = [name for name in list(given)[1:] if shuffled_apart(X, given[name])]
    blocks = {name: Blocks.of(given[name], client, bool(apart)) for name in given}
    for name in apart:
        if blocks[name].lengths != blocks["X"].lengths:
            raise ValueError(
                f"X and {name} come from separate shuffles and in different "
                "partitions, so rows with equal keys may be paired wrongly. Pass "
                "columns of one data frame, or persist it before you make arrays of it."
            )
    return blocks["X"], blocks["y"], blocks.get("sample_weight")


def survey_labels(y: Blocks) -> tuple[Labels, int]:
    """Return the distinct labels, with one missing if any is; and how many are."""
    values, n_missing = y.survey(_survey, _merge_surveys)
    missing = np.arange(len(values) + (n_missing > 0)) >= len(values)
    return Labels(values, missing), n_missing


def survey_times(X: Blocks) -> Kinds:
    """Return the columns of dates or durations. A type of objects does not tell."""
    return X.survey(lambda part: time_kinds(mixed_columns(part)), operator.or_)


def check_text_labels(y: Any, labels: Labels) -> None:
    """Object to booleans that Dask has turned into text, as it does to all objects."""
    is_converted = dask.config.get("dataframe.convert-string", None) is not False
    dtypes = y.dtypes if hasattr(y, "columns") and y.ndim == 2 else [y.dtype]
    if not is_converted or [dtype.name for dtype in dtypes] != ["string"]:
        return
    if set(labels.values.tolist()) == {"False", "True"}:
        message = (
            "The labels are the strings 'False' and 'True'. Dask makes those of "
            "booleans in a column of objects, such as one with gaps. Pass y == 'True' "
            "for booleans, or y.astype('category') to keep the strings."
        )
        if labels.missing.any():  # without gaps, the strings may well be the user's
            raise ValueError(message)
        warn(message)


class DaskPartitions:
    """The `Partitions` of X, with labels and weights cut to match by position."""

    def __init__(
        self, estimator: Any, X: Blocks, y: Blocks, sample_weight: Blocks | None
    ) -> None:
        """The estimator must know its features, classes and marker."""
        self.n_features, self._client = estimator.n_features_in_, X.client
        allow_nan = get_tags(estimator).input_tags.allow_nan
        self._rules = {"allow_nan": allow_nan, "advice": advice_on_nan(estimator)}
        classes, marker = estimator.classes_, getattr(estimator, "_marker", None)
        labels = y.cut_like(X, "y")
        weights = sample_weight and sample_weight.cut_like(X, "sample_weight")
        read = dask.delayed(_targets)
        self._parts = [
            (part, read(labels[i], weights and weights[i], classes, marker))
            for i, part in enumerate(X.parts)
            if X.lengths[i]
        ]
        counts = [dask.delayed(_weigh)(each, len(classes)) for _, each in self._parts]
        sums = fold(counts, np.add, self._client)
        self.n_rows, self.n_labeled = int(sums[0]), int(sums[1])
        self.class_totals = sums[2:]

    def map_reduce(
        self, mapper: Callable[..., Any], reducer: Callable[[Any, Any], Any], *args: Any
    ) -> Any:
        """Fold `mapper(index, X, codes, weights, *args)` over the partitions."""
        # Once in the graph, and with its dataclasses left whole.
        call = dask.delayed(partial(_map, mapper, args, self._rules), traverse=False)
        results = [
            dask.delayed(operator.call)(call, index, X, targets)
            for index, (X, targets) in enumerate(self._parts)
        ]
        return fold(results, reducer, self._client)


def _map(mapper: Any, args: Any, rules: Any, index: int, X: Any, targets: Any) -> Any:
    X = check_features(X, reset=False, **rules)
    if X.shape[0] != len(targets[0]):
        raise ValueError(
            f"Partition {index} of X has {X.shape[0]} rows, but Dask was told, or "
            f"found earlier, that it has {len(targets[0])}."
        )
    return mapper(index, X, *targets, *args)


def _survey(part: Any) -> tuple[Array, int]:
    labels = read_labels(part)
    return _distinct(labels.values), int(labels.missing.sum())


def _merge_surveys(
    first: tuple[Array, int], second: tuple[Array, int]
) -> tuple[Array, int]:
    # A partition without labels has an arbitrary dtype, which must not spread.
    values = [part for part in (first[0], second[0]) if len(part)] or [first[0]]
    return _distinct(np.concatenate(values)), first[1] + second[1]


def _distinct(values: Array) -> Array:
    if values.dtype == object:  # a marker among strings cannot be sorted
        values = np.array(list(dict.fromkeys(values)), dtype=object)
    else:
        values = np.unique(values)
    if len(values) > MOST_CLASSES:
        raise ValueError(
            f"Unknown label type: y holds over {MOST_CLASSES} distinct values, but a "
            "classifier needs discrete classes."
        )
    return values


def _targets(
    labels: list[Any], weights: list[Any] | None, classes: Array, marker: Any
) -> tuple[Array, Array]:
    codes = np.concatenate(
        [encode(read_labels(piece), classes, marker) for piece in _cut(labels)]
    )
    joined = weights and np.concatenate(_cut(weights))
    return codes, check_sample_weight(joined, len(codes))


def _cut(pieces: list[Any]) -> list[Any]:
    return [getattr(part, "iloc", part)[begin:end] for part, begin, end in pieces]


def _weigh(targets: tuple[Array, Array], n_classes: int) -> Array:
    """Return the number of rows and of labels, then each class's weight."""
    codes, weights = targets
    labeled = (codes != UNLABELED) & (weights > 0)
    totals = np.bincount(codes[labeled], weights[labeled], n_classes)
    return np.concatenate(
        [[np.count_nonzero(weights), labeled.sum()], totals], dtype=float
    )
