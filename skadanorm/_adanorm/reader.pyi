from skadanorm._adanorm.frame import Frame, Tally
from skadanorm._base.typing import Array, Matrix

class Reader:
    @property
    def is_sparse(self) -> bool: ...
    def __init__(self, X: Matrix, codes: Array, weights: Array) -> None: ...

def tally_rows(
    reader: Reader, rows: Array, tally: Tally, frame: Frame, limit: float
) -> tuple[int, bool]: ...
