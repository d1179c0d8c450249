"""Pickles that name no private class, so that the package's files are free to move."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

# Raise this whenever a stored field is added, renamed or changes its meaning, and
# convert the older states in StoredModelMixin.__setstate__.
FORMAT_VERSION = 1

_VERSION_KEY = "_skadanorm_format"
_KIND_KEY = "_skadanorm_kind"
_CLASS_BY_KIND: dict[str, type] = {}
_KIND_BY_CLASS: dict[type, str] = {}

Class = TypeVar("Class", bound=type)


def stored_as(kind: str) -> Callable[[Class], Class]:
    """Store a dataclass as a dict of its fields, under a name that never changes.

    Fields with `init=False` are left out: `__post_init__` must rebuild them.
    """

    def register(cls: Class) -> Class:
        _CLASS_BY_KIND[kind], _KIND_BY_CLASS[cls] = cls, kind
        return cls

    return register


class StoredModelMixin:
    """Gives an estimator's pickle a format version and flattens its private state."""

    def __getstate__(self) -> dict[str, Any]:
        state = {name: _flatten(value) for name, value in self.__dict__.items()}
        return {**state, _VERSION_KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(_VERSION_KEY)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {version}, but this "
                f"release of skadanorm reads formats up to {FORMAT_VERSION}. Upgrade "
                "skadanorm to load it."
            )
        self.__dict__.update({name: _rebuild(value) for name, value in state.items()})


def _flatten(value: Any) -> Any:
    if isinstance(value, np.memmap):  # of a model that joblib loaded from a file
        return np.asarray(value)
    if type(value) not in _KIND_BY_CLASS:
        return value
    names = [field.name for field in dataclasses.fields(value) if field.init]
    fields = {name: _flatten(getattr(value, name)) for name in names}
    return {**fields, _KIND_KEY: _KIND_BY_CLASS[type(value)]}


def _rebuild(value: Any) -> Any:
    if not isinstance(value, dict) or _KIND_KEY not in value:
        return value
    fields = {name: _rebuild(item) for name, item in value.items()}
    return _CLASS_BY_KIND[fields.pop(_KIND_KEY)](**fields)
