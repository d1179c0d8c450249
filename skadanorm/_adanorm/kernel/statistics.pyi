from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.kernel.rule import StepRule
from skadanorm._adanorm.kernel.scaling import Scaling, Statistics
from skadanorm._base.typing import Array

WILD: int
BLOCK: int
EARLY: int

def add_rows(
    reader: RowReader,
    rows: Array,
    statistics: Statistics,
    scaling: Scaling | None = None,
    limit: float = ...,
    follows_levels: bool = False,
) -> tuple[int, bool]: ...
def scale_columns(scaling: Scaling, statistics: Statistics, rule: StepRule) -> None: ...
