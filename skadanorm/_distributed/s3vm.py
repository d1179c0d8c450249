"""Training on rows that are spread over a cluster: sketch each part, and merge."""

from functools import partial
from typing import Any

from skadanorm._base.parameters import draw_seed
from skadanorm._base.typing import Array, Matrix
from skadanorm._data.weights import check_weighted_classes
from skadanorm._distributed.partitions import Partitions
from skadanorm._s3vm.classifier import make_trainer
from skadanorm._s3vm.model import Counts
from skadanorm._s3vm.settings import read_settings
from skadanorm._s3vm.sketch.prototypes import Rows
from skadanorm._s3vm.sketch.summary import Capacity, Sketch, merge_sketches, sketch_rows


def check_distributable(estimator: Any) -> None:
    """Check the parameters, and refuse those that a cluster cannot honour."""
    settings = read_settings(estimator)
    if settings.solver == "sgd":
        raise ValueError(
            "solver='sgd' cannot be distributed, as its steps follow one another. Use "
            "solver='spectral', or partial_fit on one machine."
        )
    for name in ("budget_labeled", "budget_unlabeled"):
        if getattr(settings, name) is None:
            raise ValueError(
                f"{name}=None cannot be distributed, as every row would have to "
                "travel. Set a budget."
            )


def fit_partitions(estimator: Any, partitions: Partitions) -> None:
    """Fit an estimator that already knows its classes, marker and features."""
    n_unlabeled = partitions.n_rows - partitions.n_labeled
    census = Counts(partitions.n_labeled, n_unlabeled, partitions.class_totals)
    seed = draw_seed(estimator.random_state)
    trainer = make_trainer(estimator, read_settings(estimator), census, seed)
    check_weighted_classes(
        census.class_totals * trainer.class_factors, estimator.classes_
    )
    merge = partial(merge_sketches, capacity=trainer.room)
    sketch = partitions.map_reduce(_sketch_partition, merge, trainer.room, seed)
    estimator._model = trainer.model(sketch)
    estimator._model.expansion()


def _sketch_partition(
    index: int, X: Matrix, codes: Array, weights: Array, room: Capacity, seed: int
) -> Sketch:
    return sketch_rows(Rows.distinct_of(X, codes, weights), room, [seed, index], None)
