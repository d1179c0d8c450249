"""Pickles as plain records, so that the code behind them is free to change.

doc/storage.rst has the schema. A record is a dict of builtins, arrays and records.
"""

import inspect
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from skadanorm._base.typing import Matrix

# Raise this whenever a stored field is added, renamed or changes its meaning, and give
# every stored class one more upgrade.
FORMAT_VERSION = 4

_VERSION_KEY = "_skadanorm_format"

Record: TypeAlias = dict[str, Any]


class StoredMixin:
    """Stores the attributes as they are, but for the private state, which is records.

    `_upgrades` is a module, whose `from_format_n` turns the whole stored dict of format
    n into that of the next. A format that it has no function for changed nothing.
    """

    _upgrades: Any = None

    def _to_records(self, attributes: Record) -> Record:
        """Replace the private state, in this copy of `__dict__`, by records."""
        return attributes

    def _from_records(self, stored: Record) -> Record:
        """Undo `_to_records`."""
        return stored

    def __getstate__(self) -> Record:
        stored = _plain(self._to_records(self.__dict__.copy()))
        return {**stored, _VERSION_KEY: FORMAT_VERSION}

    def __setstate__(self, state: Record) -> None:
        stored = dict(state)
        version = stored.pop(_VERSION_KEY)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {version}, but this "
                f"release of skadanorm reads formats up to {FORMAT_VERSION}. Upgrade "
                "skadanorm to load it."
            )
        for older in range(version, FORMAT_VERSION):
            stored = getattr(self._upgrades, f"from_format_{older}", dict)(stored)
        if version < 3 and "n_features_in_" in stored:
            stored["_time_columns"] = None  # its dates keep their unit: see `times.py`
        self.__dict__.update(self._from_records(self._defaults() | stored))

    @classmethod
    def _defaults(cls) -> Record:
        """What the parameters are that an older file lacks."""
        return {
            name: parameter.default
            for base in reversed(cls.__mro__)
            if issubclass(base, StoredMixin) and base.__module__.startswith("skadanorm")
            for name, parameter in inspect.signature(base.__init__).parameters.items()
            if parameter.default is not parameter.empty
        }


def pack_matrix(matrix: Matrix) -> Any:
    """Return a dense matrix as it is, and a CSR matrix as a record of plain arrays."""
    if not sp.issparse(matrix):
        return matrix
    parts = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
    return parts | {"shape": [int(length) for length in matrix.shape]}


def unpack_matrix(stored: Any) -> Matrix:
    """Undo `pack_matrix`."""
    if not isinstance(stored, dict):
        return stored
    parts = stored["data"], stored["indices"], stored["indptr"]
    return sp.csr_matrix(parts, shape=tuple(stored["shape"]))


def _plain(value: Any) -> Any:
    if isinstance(value, np.memmap):  # of a model that joblib loaded from a file
        return np.asarray(value)
    if type(value) is dict:
        return {name: _plain(item) for name, item in value.items()}
    return value
