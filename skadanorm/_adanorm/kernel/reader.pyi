from skadanorm._base.typing import Array, Matrix

class RowReader:
    def __init__(
        self,
        X: Matrix,
        codes: Array,
        weights: Array,
        slots: Array | None = None,
        n_slots: int = 0,
    ) -> None: ...
