from skadanorm._adanorm.kernel.iterate import Iterate
from skadanorm._adanorm.kernel.scaling import Scaling
from skadanorm._base.typing import Array

class NeedsAllColumns(Exception): ...

def fold(iterate: Iterate, scaling: Scaling, kept_threshold: float = 1.0) -> None: ...
def combine(
    table: Array, slots: Array | None, of_v: float, of_u: float, threshold: float
) -> Array: ...
