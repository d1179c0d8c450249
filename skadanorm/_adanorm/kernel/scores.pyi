from skadanorm._adanorm.kernel.iterate import Iterate
from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.scaling import Scaling
from skadanorm._base.typing import Array

def evaluate(
    reader: RowReader,
    rows: Array,
    iterate: Iterate,
    scaling: Scaling,
    rule: StepRule,
    flaws: Array | None = None,
    gradient: Array | None = None,
) -> tuple[float, float]: ...
