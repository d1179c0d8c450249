from skadanorm._base.typing import Array
from skadanorm._s3vm.sgd.distances import RowTable
from skadanorm._s3vm.sgd.state import SGDState, SupportSet

CACHE_ENTRIES: int
NEW_PER_STEP: int

class Budget:
    def __init__(
        self,
        table: RowTable,
        rows: Array,
        support: SupportSet,
        limit: int | None,
        gamma: float,
        projects: bool,
    ) -> None: ...
    def export(self) -> tuple[Array, Array, Array]: ...

class Stepper:
    n_steps: int
    elapsed: float
    averaged_weight: float
    def __init__(
        self,
        labeled: Budget,
        unlabeled: Budget,
        codes: Array,
        state: SGDState,
        total_weight: float,
    ) -> None: ...
    def run(self, draws: Array) -> Array: ...
