from skadanorm._base.typing import Array

def add_product(
    left_data: Array,
    left_indices: Array,
    left_indptr: Array,
    right_data: Array,
    right_indices: Array,
    right_indptr: Array,
    out: Array,
) -> None: ...
