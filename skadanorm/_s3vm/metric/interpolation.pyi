from skadanorm._base.typing import Array

def interpolate_rows(
    cells: Array, starts: Array, inputs: Array, outputs: Array
) -> None: ...
def interpolate_entries(
    cells: Array, columns: Array, starts: Array, inputs: Array, outputs: Array
) -> None: ...
