from skadanorm._adanorm.frame import Frame
from skadanorm._adanorm.reader import Reader
from skadanorm._adanorm.settings import Rule
from skadanorm._adanorm.state import Iterate
from skadanorm._base.typing import Array

def run_pass(
    reader: Reader, rows: Array, iterate: Iterate, frame: Frame, rule: Rule
) -> tuple[float, float]: ...
