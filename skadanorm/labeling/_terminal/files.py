"""The files around a table of texts: labels to start from, and what is written."""

from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from skadanorm.labeling._log import Answer
from skadanorm.labeling._project.project import Project
from skadanorm.labeling._rows import Rows
from skadanorm.labeling._terminal.features import pickled
from skadanorm.labeling._terminal.labels import check_labels, spelled_alike
from skadanorm.labeling._terminal.table import Table, read_table

GIVEN = "given label"
PREDICTED = ["predicted label", "probability", "safe"]
SAFE_ACCURACY = 0.95


class Files:
    """The input, and the files that are named after it. Methods yield what they did."""

    def __init__(self, path: Path, columns: list[str], encoding: str | None) -> None:
        self.path, self.columns = path, columns
        table = read_table(path, encoding)
        self.table = table.unescaped() if table.has(GIVEN) else table
        self.all_texts = self.table.texts(columns)
        self.texts = self.of_texts(self.all_texts)
        if not self.texts:
            raise ValueError(f"no row has a text in {' or '.join(map(repr, columns))}")
        self.output = self.beside("labeled.csv")

    def beside(self, ending: str) -> Path:
        """Return a file that is named after the input, which may be the output."""
        stem = Path(self.path.name.removesuffix(".gz")).stem.removesuffix(".labeled")
        return self.path.with_name(f"{stem}.{ending}")

    def of_texts(self, cells: list[str]) -> list[str]:
        """Leave out the cells of the rows that have no text, as the pool does."""
        return [c for c, text in zip(cells, self.all_texts, strict=True) if text]

    def describe(self) -> Iterator[str]:
        """Say what was read."""
        yield f"Reading {len(self.texts)} texts. {self.table.note}".strip()
        if n_blank := len(self.all_texts) - len(self.texts):
            yield f"Rows without a text, which are not predicted or counted: {n_blank}."

    def import_labels(self, project: Project, column: str | None) -> Iterator[str]:
        """Give the project the labels that the user has."""
        if column:
            yield from self._adopt(project, self.table, column, self.path)
        if self.table.has(GIVEN) and self.path != self.output:
            yield from self._adopt(project, self.table, GIVEN, self.path)
        yield from self._import_output(project)
        if self.table.has("label") and not column and not any(project.counts.values()):
            yield "To start from the column 'label', pass --labels label."

    def export(self, project: Project) -> Iterator[str]:
        """Write the table with labels and predictions, the models and the report."""
        yield from self._import_output(project)  # it may have been edited meanwhile
        pool, rows = project.pool, range(len(self.texts))
        labels = [project.answer_of(row).label or "" for row in rows]
        added: list[Any] = [labels, [""] * len(rows), [""] * len(rows)]
        if sum(map(bool, project.counts.values())) > 1:
            model, report = pool.estimator_, _report_of(pool)
            tested = (report.estimator if report else model)[-1]
            chances = tested.predict_proba(pool._learner.index.X)
            added[1:] = tested.classes_[chances.argmax(axis=1)], chances.max(axis=1)
            path = _replace(self.beside("model.pkl"), pickled(model, compact=True))
            yield f"The model: joblib.load({str(path)!r}).predict(['a text'])"
            if report:
                added.append(added[2] >= report.threshold(SAFE_ACCURACY))
                path = _replace(self.beside("audited.pkl"), pickled(report.estimator))
                text = _replace(self.beside("report.txt"), f"{report}\n".encode())
                yield f"The table's predictions and {text} are of the audited {path}."
        try:
            self.write(self.output, dict(zip([GIVEN, *PREDICTED], added, strict=False)))
        except PermissionError:
            yield f"{self.output} is open or read-only, so it is not up to date."
        else:
            project.note_export()
            yield f"The labels and predictions are in {self.output}."

    def write(self, path: Path, added: dict[str, Any]) -> None:
        """Write the table with more columns, which have a cell for each text."""
        table, kept = self.table, _own_columns(self.table.header)
        values = zip(*(np.asarray(c, object) for c in added.values()), strict=True)
        rows = [
            [cells[at] for at in kept]
            + [*map(str, next(values) if text else [""] * len(added))]
            for cells, text in zip(table.rows, self.all_texts, strict=True)
        ]
        header = [table.header[at] for at in kept] + [*added]
        _replace(path, Table(header, rows, table.separator).to_bytes())

    def _import_output(self, project: Project) -> Iterator[str]:
        """Read the output's edits, and keep a copy if writing it would lose any."""
        if not self.output.exists():
            return
        try:
            is_input = self.path == self.output  # in the encoding that the user named
            table = self.table if is_input else read_table(self.output).unescaped()
            if not is_input or table.has(GIVEN):
                yield from self._adopt(project, table, GIVEN, self.output)
        except ValueError as error:
            yield f"{self.output}: {error}. It is kept as {set_aside(self.output)}."
            return
        if not is_input and self._lacks_some_of(table, project):
            yield f"{self.output} has labeled texts or columns that {self.path} lacks."
            yield f"It is kept as {set_aside(self.output)}."

    def _lacks_some_of(self, table: Table, project: Project) -> bool:
        labels = zip(self._keys(table), table.column(GIVEN), strict=True)
        own = [table.header[at] for at in _own_columns(table.header)]
        return not all(map(self.table.has, own)) or any(
            label.strip() and key not in project.rows.positions for key, label in labels
        )

    def _keys(self, table: Table) -> list[str]:
        return Rows(table.texts(self.columns), len(table.rows)).keys

    def _adopt(
        self, project: Project, table: Table, column: str, source: Path
    ) -> Iterator[str]:
        cells, classes = table.column(column), [*project.counts]
        if is_export := (source, column) == (self.output, GIVEN):  # with names of then
            classes = [*chain(*project.version.state.renames, classes)]
        check_labels(cells, classes)
        labels, positions = spelled_alike(cells, classes), project.rows.positions
        marks = {c.strip() for c, label in zip(cells, labels, strict=True) if not label}
        if marks - {""}:
            yield f"Read as no label: {', '.join(map(repr, sorted(marks - {''})))}."
        found = {
            positions[key]: Answer("label", label)
            for key, label in zip(self._keys(table), labels, strict=True)
            if label and key in positions
        }
        if n_new := project.adopt(found, is_export=is_export):
            yield f"New answers from {source}: {n_new}."


def set_aside(path: Path) -> Path:
    """Give a file a free name with a number, and return it."""
    names = (path.with_suffix(f".{number}.csv") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def _report_of(pool: Any) -> Any:
    try:
        return pool.report()
    except ValueError:  # no audited text has a label
        return None


def _own_columns(header: list[str]) -> list[int]:
    """Return the positions of the columns that an export has not added."""
    names = [name.strip().casefold() for name in header]
    start = names.index(GIVEN) if GIVEN in names else len(names)
    added = [GIVEN, *PREDICTED]
    return [at for at, name in enumerate(names) if at < start or name not in added]


def _replace(path: Path, content: bytes) -> Path:
    """An interruption leaves the old file whole."""
    draft = path.with_name(f"{path.name}.part")
    draft.write_bytes(content)
    try:
        return draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
