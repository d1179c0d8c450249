from skadanorm._base.typing import Array
from skadanorm._s3vm.sgd.distances import RowTable

CACHE_ENTRIES: int
NEW_PER_STEP: int

class Budget:
    def __init__(
        self,
        table: RowTable,
        rows: Array,
        coef: Array,
        packed_factor: Array,
        limit: int | None,
        gamma: float,
        projects: bool,
    ) -> None: ...
    def export(self) -> tuple[Array, Array, Array]: ...
