"""Tables of texts, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mode

Line = tuple[int, list[str]]  # its number in the file, and its cells


@dataclass
class Table:
    """Every row is as long as the header."""

    header: list[str]
    rows: list[list[str]]
    delimiter: str

    def has(self, name: str) -> bool:
        """Whether a column has this name, in any case."""
        return _folded(name) in map(_folded, self.header)

    def column(self, name: str) -> list[str]:
        """Return a column's cells."""
        names = [*map(_folded, self.header)]
        if names.count(_folded(name)) != 1:
            many = "two columns are" if self.has(name) else "no column is"
            raise ValueError(f"{many} named {name!r}. {_listed(self.header)}")
        at = names.index(_folded(name))
        return [row[at] for row in self.rows]

    def to_bytes(self) -> bytes:
        """Return the table as a file that a spreadsheet opens safely."""
        content = io.StringIO()
        # Quoted, so that no other delimiter can start a cell in mid-text.
        writer = csv.writer(content, delimiter=self.delimiter, quoting=csv.QUOTE_ALL)
        writer.writerows(map(_escaped, row) for row in [self.header, *self.rows])
        return content.getvalue().encode("utf-8-sig")

    def unescaped(self) -> "Table":
        """Return the cells as they were before `to_bytes`."""
        header, *rows = ([*map(_unescaped, row)] for row in [self.header, *self.rows])
        return Table(header, rows, self.delimiter)


def read_table(path: Path, column: str, encoding: str) -> Table:
    """Read a file with the delimiter under which its header names the column."""
    content = path.read_bytes().decode(encoding)
    csv.field_size_limit(max(csv.field_size_limit(), len(content) + 1))
    is_tsv = path.suffix.lower() == ".tsv"
    problems, splits = [], []
    for delimiter in "\t,;|" if is_tsv else ",;\t|":
        plain = _plain_tsv(content, column, is_tsv) if delimiter == "\t" else []
        lines, problem = (plain, "") if plain else _split(content, delimiter)
        at = _find_header(lines, column)
        if at is None:
            splits.append([cells for _, cells in lines if _n_filled(cells)])
            continue
        header, body = lines[at][1], [n for n in lines[at + 1 :] if _n_filled(n[1])]
        width = len(header)
        for number, cells in reversed(body):
            if _n_filled(cells[width:]):
                problem = f"line {number}: more cells than the header has"
        if not problem:
            rows = [(cells + [""] * width)[:width] for _, cells in body]
            return Table(header, rows, delimiter)
        problems.append(problem)
    if problems:
        raise ValueError(problems[0])
    names = _listed(max(map(_likely_header, splits), key=len))
    raise ValueError(f"no column is named {column!r}. {names}. Name one with --column")


def _split(content: str, delimiter: str) -> tuple[list[Line], str]:
    """Return the lines up to any that cannot be read, and what is wrong with that."""
    lines: list[Line] = []
    text = io.StringIO(content, newline="")
    reader = csv.reader(text, delimiter=delimiter, strict=True)
    try:
        lines.extend((reader.line_num, cells) for cells in reader)
    except csv.Error as error:
        start = lines[-1][0] + 1 if lines else 1
        return lines, f"line {start}: a quote is not closed as it should be ({error})"
    return lines, ""


def _plain_tsv(content: str, column: str, is_tsv: bool) -> list[Line]:
    """Return the lines if each is a whole row: a TSV need not quote its quotes."""
    texts = enumerate(re.split(r"\r\n?|\n", content), 1)
    lines = [(number, [*_unquoted(text.split("\t"))]) for number, text in texts]
    at = _find_header(lines, column)
    if at is None:
        return []
    widths = {len(cells) for _, cells in lines[at:] if _n_filled(cells)}
    return lines if len(widths) == 1 and (is_tsv or widths != {1}) else []


def _likely_header(rows: list[list[str]]) -> list[str]:
    """Return the first row of the commonest width."""
    width = mode(map(len, rows)) if rows else 0
    return next((row for row in rows if len(row) == width), [])


def _unquoted(cells: list[str]) -> Iterator[str]:
    for cell in cells:
        is_quoted = re.fullmatch(r'"(?:[^"]|"")*+"', cell)
        yield cell[1:-1].replace('""', '"') if is_quoted else cell


def _find_header(lines: list[Line], column: str) -> int | None:
    """Return the first line that names the column, if only a title stands above it."""
    rows = [cells for _, cells in lines]
    named = (at for at, row in enumerate(rows) if _folded(column) in map(_folded, row))
    at = next(named, None)
    if at is None:
        return None
    above, header, below = [*filter(_n_filled, rows[:at])], rows[at], rows[at + 1 :]
    if not above:
        return at
    is_set_apart = not _n_filled(rows[at - 1]) and any(map(_n_filled, below[:1]))
    is_narrower = not any(_n_filled(row[_n_filled(header) - 1 :]) for row in above)
    fits = [len(row) == len(header) for row in below if _n_filled(row)]
    return at if (is_set_apart or is_narrower) and 2 * sum(fits) > len(fits) else None


def _n_filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _folded(name: str) -> str:
    return name.strip().casefold()


def _listed(header: list[str]) -> str:
    return f"The columns are {', '.join(map(repr, header)) or 'missing'}"


def _escaped(text: str) -> str:
    """Keep a spreadsheet from running the text as a formula."""
    is_formula = re.match(r"'*\s*[=+@-]", text) and not re.fullmatch(r"-[\d.,]+", text)
    return f"'{text}" if is_formula else text


def _unescaped(cell: str) -> str:
    return cell[1:] if _escaped(cell[1:]) == cell else cell
