"""The rows as a person sees them, and keys that recognise them in any order."""

import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cache, cached_property
from numbers import Integral, Real
from pathlib import PurePath
from typing import Any

import numpy as np

from skadanorm._data.labels import is_missing

PREVIEW_LENGTH = 120
UNREADABLE = "This row cannot be shown: "
BROKEN = OSError, SyntaxError, ValueError  # what reading a damaged image raises


class Rows:
    """Reads `show`. A row is a text, named cells, an image, or an image's path."""

    def __init__(self, show: Any, n_rows: int) -> None:
        self.n_rows = n_rows
        self.hidden: set[str] = set()  # columns that count for the keys alone
        self.preview = cache(self._preview)  # a function may be slow to read a row
        if callable(show):
            self._read = show
            return
        if isinstance(show, str | bytes | Mapping) or not hasattr(show, "__len__"):
            raise TypeError(
                "show must be a list, an array or a data frame with one entry for "
                "each row of the pool, or a function of a row's position; got "
                f"{type(show).__name__}."
            )
        if len(show) != n_rows:
            raise ValueError(
                f"show has {len(show)} rows, but the pool has {n_rows}. They must be "
                "the same rows, in the same order."
            )
        if hasattr(show, "columns"):
            names = list(show.columns)
            columns = show.items() if hasattr(show, "iloc") else enumerate(show)
            cells = [column.to_list() for _, column in columns]
            self._read = lambda row: zip(names, [c[row] for c in cells], strict=True)
        else:  # a copy, since sorting `show` in place does not sort the pool
            self._read = list(show).__getitem__

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, row: int) -> Any:
        try:
            item = self._read(row)
        except BROKEN as error:
            return f"{UNREADABLE}{error}"
        if isinstance(item, str | PurePath) or hasattr(item, "getbands"):
            return item
        if isinstance(item, list | tuple) or getattr(item, "ndim", 0) == 1:
            item = item if hasattr(item, "items") else dict(enumerate(item))
        if isinstance(item, zip) or hasattr(item, "items"):
            pairs = item if isinstance(item, zip) else item.items()
            return [(str(name), _cell(value)) for name, value in pairs]
        if getattr(item, "ndim", 0) > 1 and hasattr(item, "__array__"):
            return np.asarray(item)
        if type(item).__repr__ is object.__repr__ or isinstance(item, bytes):
            raise TypeError(
                f"Row {row} of show is of type {type(item).__name__}, but must be a "
                "text, a dict, an image, or the pathlib.Path of an image."
            )
        return _cell(item)

    def shown(self, row: int) -> Any:
        """Return the row without its hidden cells."""
        if isinstance(item := self[row], list):
            return [(name, cell) for name, cell in item if name not in self.hidden]
        return item

    def text(self, row: int) -> str:
        """Return the row as one line."""
        item = self.shown(row)
        if isinstance(item, list):
            item = ", ".join(f"{name}: {value}" for name, value in item)
        elif not isinstance(item, str | PurePath):
            item = f"image {row}"
        return " ".join(str(item).split())

    def _preview(self, row: int) -> str:
        """Return the start of the row's text."""
        text = self.text(row)
        return text if len(text) <= PREVIEW_LENGTH else text[:PREVIEW_LENGTH] + "…"

    @cached_property
    def folded_texts(self) -> list[str]:
        """Every row's text, as a search reads it."""
        return [folded(self.text(row)) for row in range(len(self))]

    @cached_property
    def keys(self) -> list[str]:
        """Each row's key. Stored files depend on it: see doc/storage_answers.inc."""
        keys, counts = [], Counter[str]()
        for key in (key_of(self[row]) for row in range(len(self))):
            counts[key] += 1  # the second of equal rows ends in "-2"
            keys.append(key if counts[key] == 1 else f"{key}-{counts[key]}")
        return keys

    @cached_property
    def positions(self) -> dict[str, int]:
        """The row of each key."""
        return {key: row for row, key in enumerate(self.keys)}


def fingerprint(keys: list[str]) -> str:
    """Return what stays the same if the rows are reordered, and only then."""
    return _digest(" ".join(sorted(keys)))


def key_of(item: Any) -> str:
    """Return a digest of what a row shows."""
    if isinstance(item, str):
        # An error's words can change from run to run.
        return _digest(UNREADABLE if item.startswith(UNREADABLE) else plain(item))
    if isinstance(item, PurePath):
        return _digest(item.as_posix())
    if isinstance(item, list):  # of two columns with one name, the last counts
        cells = sorted((name, plain(value)) for name, value in dict(item).items())
        return _digest(json.dumps(cells))
    try:
        return _digest(np.asarray(item, "<f4").tobytes())
    except BROKEN:  # Pillow reads the pixels only now
        return _digest(UNREADABLE)


def _digest(content: str | bytes) -> str:
    if isinstance(content, str):
        content = content.encode(errors="surrogatepass")
    return hashlib.sha256(content).hexdigest()[:16]


def plain(text: str) -> str:
    """Drop what saving a file on another system can change."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def folded(text: str) -> str:
    """Drop what nobody types in a search: case, accents, and what joins words."""
    if not text.isascii():
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return text.casefold().replace("_", " ").replace("-", " ")


def _cell(value: Any) -> str:
    """Write a value alike in any dtype: one missing cell makes a column floats."""
    if isinstance(value, str | bool | list) or np.ndim(value):
        return str(value)
    if is_missing(value):
        return ""
    if isinstance(value, Real):
        is_whole = isinstance(value, Integral) or float(value).is_integer()
        return str(int(value)) if is_whole else f"{value:.12g}"  # type: ignore[call-overload]
    return str(value)
