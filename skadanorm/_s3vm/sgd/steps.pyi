from skadanorm._base.typing import Array
from skadanorm._s3vm.sgd.budget import Budget

class Stepper:
    n_steps: int
    elapsed: float
    averaged_weight: float
    def __init__(
        self,
        labeled: Budget,
        unlabeled: Budget,
        codes: Array,
        *,
        strength: float,
        graph_ratio: float,
        iterate_weight: float,
        n_steps: int,
        elapsed: float,
        averaged_weight: float,
    ) -> None: ...
    def run(self, draws: Array) -> Array: ...
