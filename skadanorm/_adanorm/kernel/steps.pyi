from skadanorm._adanorm.iterate import Iterate
from skadanorm._adanorm.kernel.reader import RowReader
from skadanorm._adanorm.scaling import Scaling
from skadanorm._adanorm.settings import StepRule
from skadanorm._base.typing import Array

def run_pass(
    reader: RowReader, rows: Array, iterate: Iterate, scaling: Scaling, rule: StepRule
) -> tuple[float, float]: ...
