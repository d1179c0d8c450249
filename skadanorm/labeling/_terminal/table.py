"""Tables of texts, as people and spreadsheets save them."""

import csv
import gzip
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd

from skadanorm._data.missing import is_missing

# The first that fits counts. Other code pages cannot be told from cp1252 for sure.
ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
# A header that has several of them is split at the first. The last occurs in no text,
# and is added to every header, so that a file of one column is not split at all.
SEPARATORS = "\t;|,\x1f"
LAYOUT = "The header must come first, with no title or other sheet before it"


@dataclass
class Table:
    """Every cell is a string, and every row is as long as the header."""

    header: list[str]
    rows: list[list[str]]
    separator: str = ","
    note: str = ""  # what the user should know of how it was read

    def has(self, name: str) -> bool:
        """Whether a column has this name, in any case."""
        return _folded(name) in map(_folded, self.header)

    def column(self, name: str) -> list[str]:
        """Return a column's cells."""
        names = [*map(_folded, self.header)]
        if not self.has(name):
            raise ValueError(
                f"no column is named {name!r}. The columns are {self.header}. "
                f"{LAYOUT}, and --column names the column of the texts"
            )
        if names.count(_folded(name)) > 1:
            raise ValueError(f"two columns are named {name!r}")
        at = names.index(_folded(name))
        return [row[at] for row in self.rows]

    def texts(self, columns: list[str]) -> list[str]:
        """Return each row's cells in these columns, a line each; "" if it has none."""
        rows = zip(*map(self.column, columns), strict=True)
        return ["\n".join(filter(str.strip, cells)) for cells in rows]

    def to_bytes(self) -> bytes:
        """Return the table as a file that a spreadsheet opens safely."""
        content = io.StringIO()
        # Quoted, so that no other separator can start a cell in mid-text.
        writer = csv.writer(content, delimiter=self.separator, quoting=csv.QUOTE_ALL)
        writer.writerows(map(_escaped, row) for row in [self.header, *self.rows])
        return content.getvalue().encode("utf-8-sig", "replace")

    def unescaped(self) -> "Table":
        """Return the cells as they were before `to_bytes`."""
        header, *rows = ([*map(_unescaped, row)] for row in [self.header, *self.rows])
        return Table(header, rows, self.separator, self.note)


def read_table(path: Path, encoding: str | None = None) -> Table:
    """Read a file by the reader that its suffix names. Empty rows are left out."""
    content, separator, note = path.read_bytes(), ",", ""
    kind = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if path.suffix.lower() == ".gz":
            content = gzip.decompress(content)
        if kind in (".xlsx", ".xlsm", ".xls", ".ods"):
            sheet = pd.read_excel(
                io.BytesIO(content), header=None, dtype=object, na_filter=False
            )
            rows = sheet.to_numpy()
        elif kind == ".parquet":
            frame = pd.read_parquet(io.BytesIO(content), dtype_backend="pyarrow")
            frame = frame.reset_index(drop=not any(frame.index.names))
            rows = [frame.columns, *frame.astype(object).to_numpy()]
        elif kind in (".jsonl", ".ndjson"):
            text, note = _decoded(content, encoding)
            # Read as a frame, long ids in a column with a gap would be rounded.
            records = pd.read_json(
                io.StringIO(text), lines=True, typ="series", precise_float=True
            )
            frame = pd.DataFrame(records.tolist(), dtype=object)
            rows = [frame.columns, *frame.to_numpy()]
        else:
            text, note = _decoded(content, encoding)
            rows, separator = _split(text.lstrip("\r\n"))
    except pd.errors.ParserError as error:
        raise ValueError(
            f"{str(error).rstrip('.')}. {LAYOUT}. A cell with a separator or a quote "
            "must stand in quotes, with its own quotes doubled"
        ) from error
    except Exception as error:  # each reader has its own
        raise ValueError(f"it cannot be read as a {kind} table: {error}") from error
    cells = ([*map(_text_of, row)] for row in rows)
    header, *body = [row for row in cells if "".join(row).strip()] or [[]]
    return Table(header, body, separator if len(header) > 1 else ",", note)


def _decoded(content: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the text, and a note if its encoding is only assumed."""
    if encoding:
        return content.decode(encoding).removeprefix("\ufeff"), ""
    # Without a limit to how odd it may look, which is no evidence against UTF-8.
    fits = charset_normalizer.from_bytes(
        content, cp_isolation=ENCODINGS, threshold=np.inf
    )
    if not fits:
        raise ValueError("it is not in UTF-8, UTF-16 or cp1252, so pass --encoding")
    fit = min(fits, key=lambda fit: ENCODINGS.index(fit.encoding))
    odd = fit.encoding == "cp1252" and re.search(r".{,20}[^\0-\x7f].{,20}", str(fit))
    note = odd and f"Read as cp1252. If {odd[0]!r} looks wrong, pass --encoding."
    return str(fit), note or ""


def _split(text: str) -> tuple[Any, str]:
    """Return the rows of a CSV or TSV, and its separator."""
    sniffer, header = csv.Sniffer(), re.split("[\r\n]", text, maxsplit=1)[0]
    sniffer.preferred = [*SEPARATORS]
    separator = sniffer.sniff(header + SEPARATORS[-1], SEPARATORS).delimiter
    # Only this engine refuses a stray quote, which would swallow the next rows. It
    # obeys the limit that the csv module sets to the length of a cell.
    options = {"engine": "python", "header": None, "dtype": object, "na_filter": False}
    limit = csv.field_size_limit(max(len(text), csv.field_size_limit()))
    try:
        frame = pd.read_csv(io.StringIO(text, newline=""), sep=separator, **options)
    finally:
        csv.field_size_limit(limit)
    return frame.to_numpy(), separator


def _text_of(cell: Any) -> str:
    if isinstance(cell, list | np.ndarray):  # as labelling tools write their tags
        return ", ".join(map(_text_of, cell))
    return "" if is_missing(cell) else str(cell)


def _folded(name: str) -> str:
    return name.strip().casefold()


def _escaped(text: str) -> str:
    """Keep a spreadsheet from running the text as a formula."""
    is_formula = re.match(r"'*\s*[=+@-]", text) and not re.fullmatch(r"-[\d.,]+", text)
    return f"'{text}" if is_formula else text


def _unescaped(cell: str) -> str:
    return cell[1:] if _escaped(cell[1:]) == cell else cell
