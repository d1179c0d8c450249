from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.scaling import Scaling
from skadanorm._base.typing import Array

BLOCK_ROWS: int
widest_vector: int

def has_vectors() -> bool: ...
def mean_loss(
    reader: RowReader,
    rows: Array,
    model: tuple[Array, Array],
    scaling: Scaling,
    rule: StepRule,
) -> float: ...
