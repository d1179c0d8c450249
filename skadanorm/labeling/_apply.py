"""The audited model on new rows, and which of them are like the pool's."""

from typing import Any
from warnings import warn

import numpy as np
from scipy.sparse import issparse
from scipy.stats import ks_2samp
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import Bunch, _safe_indexing, gen_batches
from sklearn.utils.extmath import row_norms

from skadanorm._base.storage import Record, pack_matrix, unpack_matrix
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.features import for_checked_features
from skadanorm._data.labels import UNLABELED
from skadanorm.labeling._audit import Subject
from skadanorm.labeling._encoder import Encoder
from skadanorm.labeling._guesses import Guesses, key_of
from skadanorm.labeling._model.mixing import update
from skadanorm.labeling._models import BLOCK_ROWS, under_names
from skadanorm.labeling._template import read_rows

N_NEIGHBORS = 3
MOST_KEPT_ROWS = 5000  # of the pool, with which new rows are compared
# So rare a row, or so rare a file, is taken not to come from the pool's source.
RARITY = 0.01


def to_keep(subject: Subject, X: Matrix, encoder: Encoder) -> Record:
    """Return what a report needs to label new rows."""
    rows = np.random.default_rng(0).permutation(subject.n_rows)[:MOST_KEPT_ROWS]
    return {
        "steps": encoder.steps,
        "classifier": subject.estimator,
        "names": subject.names,
        "guessed": subject.guessed and subject.guessed["update"],
        "rows": pack_matrix(X[np.sort(rows)]),
    }


@config_context(working_memory=64)  # megabytes of distances at a time
def label_rows(kept: Record, X: Any, guesses: Any, limits: list[float]) -> Bunch:
    """Return what `AuditReport.apply` does, given what `to_keep` returned.

    `limits` are the model's own threshold and, if there are guesses, that with them.
    """
    classifier, names, steps = kept["classifier"], kept["names"], kept["steps"]
    X = X.tocsr() if issparse(X) else X
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    codes = None if guesses is None else _read_guesses(kept, guesses, n_rows)
    metric = classifier._model.metric
    reference = metric.coordinates(unpack_matrix(kept["rows"]))
    neighbors = _neighbors_in(reference)
    if "distances" not in kept:  # each of the pool's rows leaves itself out
        kept["distances"] = neighbors.kneighbors()[0].mean(axis=1)

    checked = for_checked_features(classifier)
    predictor = under_names(checked, names)
    classes = predictor.classes_
    if codes is not None:  # the rule knows the classes as they were audited
        predictor, classes = checked, classes[[*map(classes.tolist().index, names)]]
    positions, figures = np.empty(n_rows, np.intp), np.empty((2, n_rows))
    for block in gen_batches(n_rows, BLOCK_ROWS) if n_rows else ():
        rows = Encoder(steps, None).transform(_safe_indexing(X, block))
        rows = read_rows(rows, classifier, reset=False)
        probabilities = predictor.predict_proba(rows)
        if codes is not None:
            probabilities = update(kept["guessed"], probabilities, codes[block])
        distances = neighbors.kneighbors(metric.coordinates(rows))[0].mean(axis=1)
        if metric.warp:  # which hides how far out of range a cell is
            distances += row_norms(metric.warp.overshoot(rows))
        positions[block] = probabilities.argmax(axis=1)
        figures[:, block] = probabilities.max(axis=1), distances
    # The audit's rows had guesses, so their threshold cannot vouch for one without.
    least = limits[0] if codes is None else np.where(codes < 0, max(limits), limits[1])
    safe = (figures[0] >= least) & _familiar(figures[1], kept["distances"])
    return Bunch(label=classes[positions], probability=figures[0], safe=safe)


def _read_guesses(kept: Record, given: Any, n_rows: int) -> Array:
    """Read guesses in the spellings of the pool's own, or in today's names."""
    guesses = Guesses.of(given, n_rows, kept["classifier"].unlabeled)
    places = {key_of(name): code for code, name in enumerate(kept["names"])}
    spellings = kept["guessed"]["spellings"]
    places |= {key_of(value): code for value, code in spellings.items()} | spellings
    pairs = zip(guesses.values, guesses.keys, strict=True)
    codes = guesses.by_row([places.get(v, places.get(k, UNLABELED)) for v, k in pairs])
    guesses.warn_of_strays(codes)
    return codes


def _neighbors_in(rows: Any) -> NearestNeighbors:
    # Among rows of unit length, an empty one is near to all by distance, not by angle.
    lengths = row_norms(rows)
    by_angle = np.isclose(np.median(lengths), 1) and np.isclose(lengths.max(), 1)
    return NearestNeighbors(
        n_neighbors=min(N_NEIGHBORS, len(lengths) - 1),
        algorithm="brute",
        metric="cosine" if by_angle else "euclidean",
    ).fit(rows)


def _familiar(distances: Array, usual: Array) -> Array:
    """Flag the rows that are no further from the pool than its own rows can be.

    If far rows are too many, all go from the distance on at which they are in excess.
    """
    limit = np.quantile(usual, 1 - RARITY, method="higher")
    if len(distances) > 1:
        test = ks_2samp(distances, usual, alternative="less", method="asymp")
        if test.pvalue < RARITY:
            limit = min(limit, test.statistic_location)
            warn(
                f"These rows are unlike the pool's: at least {test.statistic:.0%} of "
                "them are of another kind, such as a new class. The "
                f"{np.mean(distances > limit):.0%} that lie furthest from the pool are "
                "not marked safe. Extend the pool by these rows, and audit again."
            )
    return distances <= limit * (1 + 1e-6)
