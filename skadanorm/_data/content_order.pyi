from skadanorm._base.typing import Array

def dense_keys(X: Array, keys: Array, squares: Array) -> None: ...
def sparse_keys(
    data: Array, indices: Array, indptr: Array, keys: Array, squares: Array
) -> None: ...
def break_ties(
    data: Array,
    indices: Array,
    indptr: Array,
    width: int,
    codes: Array,
    keys: Array,
    rows: Array,
    is_first: Array,
) -> None: ...
