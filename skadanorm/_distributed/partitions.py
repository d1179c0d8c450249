"""What a solver may ask of rows that are spread over a cluster."""

from collections.abc import Callable
from typing import Any, Protocol

from skadanorm._base.typing import Array


class Partitions(Protocol):
    """Rows that stay where they are. The counts are of rows with a positive weight."""

    class_totals: Array  # summed sample weights
    n_rows: int
    n_labeled: int
    n_features: int

    def map_reduce(
        self, mapper: Callable[..., Any], reducer: Callable[[Any, Any], Any], *args: Any
    ) -> Any:
        """Fold `mapper(index, X, codes, weights, *args)` over the partitions.

        The tree is fixed, so pure functions give one result wherever they run. Each
        call reads the rows anew. X holds NaN only if the estimator's tags allow it.
        """
