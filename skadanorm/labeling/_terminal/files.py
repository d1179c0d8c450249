"""The files around a table of texts: labels to start from, and what is written."""

from argparse import Namespace
from dataclasses import replace
from itertools import chain, compress, count
from pathlib import Path
from typing import Any

import numpy as np

from skadanorm._base.typing import Array
from skadanorm.labeling._log import Answer
from skadanorm.labeling._project.planner import report_of
from skadanorm.labeling._project.project import Project
from skadanorm.labeling._rows import Rows
from skadanorm.labeling._terminal.dialogue import say
from skadanorm.labeling._terminal.features import pickled
from skadanorm.labeling._terminal.labels import check_tags, spelled_alike
from skadanorm.labeling._terminal.table import Table, read_table

GIVEN = "given label"
PREDICTED = ["predicted label", "probability", "safe"]
ACCURACY = 0.95  # of the safe rows


class Files:
    """The input, and the files that are named after it."""

    def __init__(self, path: Path, options: Namespace) -> None:
        self.path, self.options, columns = path, options, options.column
        table = read_table(path, options.encoding)
        self.table = table.unescaped() if table.has(GIVEN) else table
        self.all_texts = self.table.texts(columns)
        self.texts = [*filter(None, self.all_texts)]
        if not self.texts:
            raise ValueError(f"no row has a text in {' or '.join(map(repr, columns))}")
        self.output = self.beside("labeled.csv")
        say(f"Reading {len(self.texts)} texts from {path}. {table.note}".strip())
        if n_blank := len(self.all_texts) - len(self.texts):
            say(f"Rows without a text, which are not predicted or counted: {n_blank}.")

    def beside(self, ending: str) -> Path:
        """Return a file that is named after the input, which may be the output."""
        stem = Path(self.path.name.removesuffix(".gz")).stem.removesuffix(".labeled")
        return self.path.with_name(f"{stem}.{ending}")

    def guesses(self) -> list[str | None]:
        """Return each text's guess. The pool sets aside those that are no class."""
        cells = [*compress(self.table.column(self.options.guesses), self.all_texts)]
        return [guess or None for guess in _read(cells, self.options.classes, "guess")]

    def import_labels(self, project: Project) -> None:
        """Give the project the labels that the user has."""
        if column := self.options.labels:
            self._adopt(project, self.table, column, self.path)
        if self.table.has(GIVEN) and self.path != self.output:
            self._adopt(project, self.table, GIVEN, self.path)
        self._import_output(project)
        if self.table.has("label") and not column and not any(project.counts.values()):
            say("To start from the column 'label', pass --labels label.")

    def export(self, project: Project) -> None:
        """Write the table with labels and predictions, the models and the report."""
        self._import_output(project)  # it may have been edited meanwhile
        rows = range(len(self.texts))
        added = {GIVEN: [project.answer_of(row).label or "" for row in rows]}
        try:
            self.write(self.output, added | self._save_models(project))
        except PermissionError:
            say(f"{self.output} is open or read-only, so it is not up to date.")
        else:
            project.note_export()
            say(f"The labels and predictions are in {self.output}.")

    def apply(self, project: Project) -> None:
        """Label this table by the audited model of a project on another table."""
        if (report := report_of(project.pool)) is None:
            raise ValueError(
                "it has no audit yet, so nothing is known of which rows are safe. Run "
                "this command without --apply, type /audit, and label its texts"
            )
        column = self.options.guesses
        guesses = self.guesses() if column and self.table.has(column) else None
        if column and not guesses:
            say(f"{self.path} has no column {column!r}, so no guesses are used.")
        result = report.apply(self.texts, guesses, ACCURACY)
        if (path := self.beside("predicted.csv")).exists():
            say(f"The earlier {path} is kept as {set_aside(path)}.")
        columns = result.label, result.probability, result.safe
        self.write(path, dict(zip(PREDICTED, columns, strict=True)))
        say(f"The predictions are in {path}. Safe: {result.safe.sum()} of them.")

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

    def _save_models(self, project: Project) -> dict[str, Any]:
        """Write the models and the report, and return the table's predictions."""
        pool = project.pool
        if len(pool.classes_) < 2:
            return dict.fromkeys(PREDICTED[:2], [""] * len(self.texts))
        chances = pool.probabilities_
        labels = pool.classes_.astype(object)[chances.argmax(axis=1)]
        columns = [labels, chances.max(axis=1)]
        model = pickled(pool.estimator_, compact=True)
        path = _replace(self.beside("model.pkl"), model)
        say(f"The model: joblib.load({str(path)!r}).predict(['a text'])")
        try:
            report = report_of(pool)
        except ValueError as error:  # which must not keep the labels from the table
            report = None
            say(f"There is no report. {error}")
        if report:
            columns = _as_audited(pool, report, *columns)
            path = _replace(self.beside("audited.pkl"), pickled(report.estimator))
            text = _replace(self.beside("report.txt"), f"{report}\n".encode())
            say(f"The audited model is {path}, and its report {text}.")
        return dict(zip(PREDICTED, columns, strict=False))

    def _import_output(self, project: Project) -> None:
        """Read the output's edits, and keep a copy if writing it would lose any."""
        if not self.output.exists():
            return
        try:
            is_input = self.path == self.output  # in the encoding that the user named
            table = self.table if is_input else read_table(self.output).unescaped()
            if not is_input or table.has(GIVEN):
                self._adopt(project, table, GIVEN, self.output)
            if not is_input and self._lacks_some_of(table, project):
                raise ValueError("some of its labels or columns would be lost")
        except ValueError as error:
            say(f"{self.output}: {error}. It is kept as {set_aside(self.output)}.")

    def _lacks_some_of(self, table: Table, project: Project) -> bool:
        labels = zip(self._keys(table), table.column(GIVEN), strict=True)
        labeled = {project.rows.keys[r] for r, a in project.answers.items() if a.label}
        own = [table.header[at] for at in _own_columns(table.header)]
        return not all(map(self.table.has, own)) or any(
            label.strip() and key not in labeled for key, label in labels
        )

    def _keys(self, table: Table) -> list[str]:
        return Rows(table.texts(self.options.column), len(table.rows)).keys

    def _adopt(self, project: Project, table: Table, column: str, source: Path) -> None:
        cells, state = table.column(column), project.version.state
        classes = [*self.options.classes, *+state.counts]
        if is_export := (source, column) == (self.output, GIVEN):  # with names of then
            classes = [*chain(*state.renames, classes)]
        check_tags(cells, classes)
        labels, positions = _read(cells, classes, "label"), project.rows.positions
        found = {
            positions[key]: Answer("label", label)
            for key, label in zip(self._keys(table), labels, strict=True)
            if label and key in positions
        }
        if n_new := project.adopt(found, is_export=is_export):
            say(f"New answers from {source}: {n_new}.")


def _read(cells: list[str], classes: list[str], what: str) -> list[str]:
    """Return each cell's class or "", and say which marks were taken for none."""
    labels = spelled_alike(cells, classes)
    marks = {c.strip() for c, label in zip(cells, labels, strict=True) if not label}
    if marks - {""}:
        say(f"Read as no {what}: {', '.join(map(repr, sorted(marks - {''})))}.")
    return labels


def set_aside(path: Path) -> Path:
    """Give a file a free name with a number, and return it."""
    names = (path.with_suffix(f".{number}.csv") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def _as_audited(pool: Any, report: Any, labels: Array, chances: Array) -> list[Array]:
    """Give open rows the predictions that the threshold is about, and flag the safe.

    A labeled row is safe. One that the audit could not draw is not.
    """
    subject, learner = pool._audited()[0], pool._learner
    if subject.guessed:
        subject = replace(subject, fixed=subject.guessed["in_pool"])
    safe = np.isin(np.arange(len(labels)), learner.answers.rows)
    rows = subject.rows[~safe[subject.rows]]
    positions, chances[rows] = subject.verdicts(learner.index.X, rows)
    labels[rows] = np.array(subject.names)[positions]
    safe[rows] = chances[rows] >= (report.with_guesses or report).threshold(ACCURACY)
    return [labels, chances, safe]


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
