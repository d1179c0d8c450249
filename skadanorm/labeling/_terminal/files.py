"""The files around a table of texts: labels to start from, and what is written."""

import pickle
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from skadanorm.labeling._project.answers_file import SKIPPED, Answer, Exported
from skadanorm.labeling._project.planner import propose
from skadanorm.labeling._project.project import Project
from skadanorm.labeling._project.rows import Rows, plain
from skadanorm.labeling._terminal.table import Table, read_table

GIVEN = "given label"
ADDED_COLUMNS = [GIVEN, "predicted label", "probability"]
# What R, pandas, databases and spreadsheets write in place of nothing.
MISSING_MARKS = {"NA", "<NA>", "nan", "NaN", "NULL", "null", "#N/A"}


class Files:
    """The input, and the files that are named after it. Methods yield what they did."""

    def __init__(self, path: Path, column: str, encoding: str) -> None:
        self.path, self.column = path, column
        stem = path.stem.removesuffix(".labeled")  # the output may be given back
        self.answers = path.with_name(f"{stem}.answers.jsonl")
        self.output = path.with_name(f"{stem}.labeled.csv")
        self.model = path.with_name(f"{stem}.model.pkl")
        self.old_pool = path.with_name(f"{stem}.pool")
        self.table = self._read(path, encoding)
        self.texts = self.table.column(column)
        if not any(map(str.strip, self.texts)):
            raise ValueError(f"the column {column!r} holds no text")

    def import_labels(self, project: Project, labels: str | None) -> Iterator[str]:
        """Give the project the labels that the user has, the oldest source first."""
        if self.old_pool.exists() and not any(project.counts.values()):
            texts, pool = pickle.loads(self.old_pool.read_bytes())
            answers = [label and Answer("label", label) for label in pool.y_]
            for row in pool.skipped_:
                answers[row] = answers[row] or SKIPPED
            yield from _adopt(project, texts, answers, self.old_pool)
        if labels:
            cells = [*map(plain, self.table.column(labels))]
            if marks := MISSING_MARKS.intersection(cells):
                yield f"Read as no label: {', '.join(map(repr, sorted(marks)))}."
            answers = _answers(["" if cell in marks else cell for cell in cells])
            yield from _adopt(project, self.texts, answers, self.path)
        if self.table.has(GIVEN) and self.path != self.output:
            answers = _answers(self.table.column(GIVEN))
            yield from _adopt(project, self.texts, answers, self.path)
        if self.table.has("label") and not labels and not any(project.counts.values()):
            yield "To start from the column 'label', pass --labels label."
        yield from self._import_output(project)

    def export(self, project: Project) -> Iterator[str]:
        """Write the table with its labels and predictions, and the model."""
        yield from self._import_output(project)  # it may have been edited meanwhile
        guesses = [["", ""]] * len(self.texts)
        if sum(map(bool, project.counts.values())) > 1:
            proposals = propose(project.pool, np.arange(len(self.texts)))
            guesses = [[label, f"{chance:.0%}"] for label, chance in proposals]
            *steps, (name, model) = project.pool.estimator_.steps
            _replace(
                self.model, pickle.dumps(Pipeline([*steps, (name, model.compact())]))
            )
            yield f"The model: joblib.load({str(self.model)!r}).predict(['a text'])"
        kept = _own_columns(self.table.header)
        rows = [
            [cells[at] for at in kept]
            + [*map(str, [_label_of(project, row), *guesses[row]])]
            for row, cells in enumerate(self.table.rows)
        ]
        header = [self.table.header[at] for at in kept] + ADDED_COLUMNS
        try:
            _replace(self.output, Table(header, rows, self.table.delimiter).to_bytes())
        except PermissionError:
            yield f"{self.output} is open or read-only, so it is not up to date."
        else:
            project.ledger.record([Exported()])
            yield f"The labels and predictions are in {self.output}."

    def _read(self, path: Path, encoding: str) -> Table:
        table = read_table(path, self.column, encoding)
        return table.unescaped() if table.has(GIVEN) else table

    def _import_output(self, project: Project) -> Iterator[str]:
        """Read the output's edits, and keep a copy if writing it would lose any."""
        if not self.output.exists():
            return
        try:
            table = self._read(self.output, "utf-8-sig")
            texts, answers = table.column(self.column), _answers(table.column(GIVEN))
        except ValueError as error:
            if self.path != self.output:
                yield f"{self.output} cannot be read: {error}."
                yield self._set_aside()
                return
            table, texts = self.table, self.texts  # in the encoding that the user named
            answers = _answers(table.column(GIVEN)) if table.has(GIVEN) else []
        yield from _adopt(project, texts, answers, self.output, is_export=True)
        keys = zip(Rows(texts, len(texts)).keys, answers, strict=False)
        if any(
            answer and key not in project.rows.positions for key, answer in keys
        ) or (
            not all(
                self.table.has(table.header[at]) for at in _own_columns(table.header)
            )
        ):
            yield f"{self.output} has labeled texts or columns that {self.path} lacks."
            yield self._set_aside()

    def _set_aside(self) -> str:
        names = (self.output.with_suffix(f".{number}.csv") for number in count(1))
        name = next(name for name in names if not name.exists())
        shutil.move(self.output, name)
        return f"It is kept as {name}."


def _answers(cells: list[str]) -> list[Any]:
    return [label and Answer("label", label) for label in map(plain, cells)]


def _label_of(project: Project, row: int) -> Any:
    label = project.ledger.answer_of(row).label
    return "" if label is None else label


def _adopt(
    project: Project,
    texts: list[str],
    answers: list[Any],
    source: Path,
    is_export: bool = False,
) -> Iterator[str]:
    positions, keys = project.rows.positions, Rows(texts, len(texts)).keys
    pairs = zip(keys, answers, strict=False)
    found = {positions[k]: answer for k, answer in pairs if answer and k in positions}
    if n_new := project.ledger.adopt(found, is_export=is_export):
        yield f"New answers from {source}: {n_new}."


def _own_columns(header: list[str]) -> list[int]:
    """Return the positions of the columns that an export has not added."""
    last = {name.strip().casefold(): at for at, name in enumerate(header)}
    added = [last.get(name) for name in ADDED_COLUMNS] if GIVEN in last else []
    return [at for at in range(len(header)) if at not in added]


def _replace(path: Path, content: bytes) -> None:
    """An interruption leaves the old file whole."""
    draft = path.with_name(f"{path.name}.part")
    draft.write_bytes(content)
    try:
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
