"""Any sequence of deeds leaves the pool equal to a reference, and to its own file."""

import pickle
import random
import sys
from copy import copy
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skadanorm.labeling._audit import reported
from skadanorm.labeling._project.project import Project

from .reference import Reference
from .tickets import ALL, TEXTS, X, give, new_pool

NAMES = "abcd"


def figures(pool):
    """All that a user could quote."""
    reference = Reference.read(pool)
    left = {c: dict(pool.remaining(c)) for c in set(reference.labels.values())}
    try:
        report = str(pool.report())
    except ValueError as error:
        report = str(error)
    return reference, left, pool._log.state.pending().tolist(), report


def is_cut_off(n_lines, call, *arguments):
    """Make a call, but interrupt it once it has run so many lines of the package."""
    lines, tracer = count(), sys.gettrace()

    def trace(frame, event, _):
        if event == "line" and next(lines) == n_lines:
            raise KeyboardInterrupt
        # What a generator raises while it is being dropped is only printed.
        is_ours = frame.f_globals["__name__"].startswith("skadanorm.labeling")
        return trace if is_ours and frame.f_code.co_name != "<genexpr>" else None

    sys.settrace(trace)
    try:
        call(*arguments)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(tracer)
    return False


class Sitting:
    """Does each deed to a project, and notes it for the reference."""

    def __init__(self, folder, seed):
        self.path, self.rng = folder / "answers.jsonl", random.Random(seed)
        self.n_rows, self.deeds = 40, []
        self.frozen = {}  # for each audit, what the model said at its first draw
        self.restart()
        for row, label in enumerate("ab"):
            self.cell_adds(row, label)

    @property
    def now(self):
        return Reference.of(self.deeds)

    def open(self, path):
        pool = new_pool(ALL[: self.n_rows], seed=self.rng.randrange(2))
        return Project(pool, TEXTS[: self.n_rows], path)

    def pick(self):
        rows = self.project.audit_rows[:1] * 20 + [*range(2, self.n_rows)]
        return self.rng.choice(rows), self.rng.choice(NAMES)

    def by_widget(self, *deed):
        self.undoable.append(len(self.deeds))
        self.deeds.append(deed)

    def answers(self):
        row, label = self.pick()
        is_same = self.now.labels.get(row) == label
        give(self.project, row, label)
        self.by_widget("confirm" if is_same else "label", row, label)

    def skips_or_takes_back(self):
        row, _ = self.pick()
        self.project.revisit(row)
        is_labeled = row in self.now.labels
        self.project.take_back() if is_labeled else self.project.skip()
        self.by_widget("clear" if is_labeled else "skip", row)

    def renames(self):
        old, new = self.rng.choice([*self.project.counts]), self.rng.choice(NAMES)
        if old != new:
            self.project.rename(old, new)
            self.by_widget("rename", old, new)

    def undoes(self):
        if self.undoable:
            self.project.undo()
            at = self.undoable.pop()
            if (
                self.deeds[at][0] == "rename"
            ):  # a model of merged classes is solved anew
                self.frozen = {
                    s: each if each and each[1] <= at else None
                    for s, each in self.frozen.items()
                }
            self.deeds[at] = ("nothing",)

    def cell_adds(self, *given):
        row, label = given or self.pick()
        self.pool.add(row, label)
        if self.now.labels.get(row) != label:
            self.deeds.append(("label", row, label))

    def cell_searches(self):
        label = self.rng.choice([*self.project.counts])
        for row in self.pool.suggest(4, find=label).tolist()[:3]:
            self.cell_adds(row, self.rng.choice(NAMES))

    def cell_audits(self):
        if len(self.project.counts) > 1:
            new = self.rng.choice([None, None, True, False])
            rows = self.pool.audit(4, new=new).tolist()
            for audit in self.pool._log.state.audits[-1:]:
                if audit.start.step not in self.frozen:
                    said = self.pool.estimator_.predict_proba(X)
                    self.frozen[audit.start.step] = said, len(self.deeds)
            for row in rows[: self.rng.randrange(6)]:
                self.cell_adds(row, self.rng.choice(NAMES))

    def is_killed(self, n_lines=None):
        """Amid an answer, the kernel is interrupted, or it dies and starts again."""
        deed = "label", self.pick()[0], self.rng.choice(NAMES)
        n_lines = self.rng.randrange(300) if n_lines is None else n_lines
        was_cut_off = is_cut_off(n_lines, self.pool.add, *deed[1:])
        self.restart() if self.rng.randrange(2) else self.project.refresh()
        if Reference.read(self.pool) != self.now:
            self.deeds.append(deed)
        assert was_cut_off or self.now.labels[deed[1]] == deed[2]
        return was_cut_off

    def ends_audit(self):
        self.project.end_audit()

    def cell_extends(self):
        if self.n_rows < 50:
            with pytest.warns(UserWarning, match="new widget"):
                self.pool.extend(X[self.n_rows : self.n_rows + 5])
            self.n_rows += 5
            self.cell_adds(self.n_rows - 1, "a")
            self.attach(self.pool)

    def restart(self):
        self.project, self.undoable = self.open(self.path), []
        self.pool = self.project.pool

    def attach(self, pool):
        self.pool, self.undoable = pool, []
        self.project = Project(pool, TEXTS[: self.n_rows], self.path)

    def unpickles(self):
        self.attach(pickle.loads(pickle.dumps(self.pool)))

    def deletes_the_file(self):
        self.path.unlink()
        self.project.refresh()

    def joins_another_file(self):
        path = self.path.with_name(f"{len(self.deeds)}.jsonl")
        other, deeds = self.open(path), []
        for row in self.rng.sample(range(2, self.n_rows), 3):
            deeds.append(("label", row, self.rng.choice(NAMES)))
            give(other, *deeds[-1][1:])
        deeds.append(("rename", deeds[-1][2], self.rng.choice(NAMES)))
        other.rename(*deeds[-1][1:])
        self.path.write_bytes(self.path.read_bytes() + path.read_bytes())
        self.deeds.append(("join", Reference.of(deeds)))
        self.project.refresh()

    def check(self):
        assert Reference.read(self.pool) == self.now
        content = self.path.read_bytes()
        resumed = self.open(self.path)
        resumed.pool._subjects = copy(self.pool._subjects)  # solved in `check_anew`
        assert figures(resumed.pool) == figures(self.pool)
        assert self.path.read_bytes() == content

    def check_anew(self):
        """The audit's accuracy is its model's, and that is the same after a restart."""
        assert figures(self.open(self.path).pool) == figures(self.pool)
        if "Accuracy" in figures(self.pool)[-1]:
            report, labels = self.pool.report(), self.now.labels
            rows = [row for row in self.pool._audited()[1].tolist() if row in labels]
            if frozen := self.frozen[reported(self.pool._log.state).start.step]:
                model = getattr(report.estimator, "estimator", report.estimator)
                assert_allclose(model.predict_proba(X), frozen[0], atol=1e-6)
            said = report.estimator.predict(X[rows])
            assert_allclose(
                report.accuracy.estimate, np.mean(said == [labels[r] for r in rows])
            )


DEEDS = {
    Sitting.answers: 6,
    Sitting.skips_or_takes_back: 2,
    Sitting.renames: 2,
    Sitting.undoes: 4,
    Sitting.cell_adds: 1,
    Sitting.cell_searches: 2,
    Sitting.cell_audits: 3,
    Sitting.ends_audit: 0.5,
    Sitting.cell_extends: 0.5,
    Sitting.restart: 1,
    Sitting.is_killed: 2,
    Sitting.unpickles: 0.5,
    Sitting.deletes_the_file: 0.5,
    Sitting.joins_another_file: 1,
}


def play(folder, seed, n_deeds):
    sitting = Sitting(folder, seed)
    for deed in sitting.rng.choices([*DEEDS], [*DEEDS.values()], k=n_deeds):
        deed(sitting)
        yield sitting


@pytest.mark.parametrize("seed", range(6))
def test_the_pool_equals_the_reference_and_a_pool_resumed_from_the_file(tmp_path, seed):
    for sitting in play(tmp_path, seed, 25):
        sitting.check()
    sitting.check_anew()


def test_killed_at_any_line_of_code_it_loses_at_most_the_answer_being_given(tmp_path):
    sitting, n_lines = Sitting(tmp_path, 0), 0
    while sitting.is_killed(n_lines):
        resumed = sitting.open(sitting.path).pool
        assert Reference.read(resumed) == Reference.read(sitting.pool) == sitting.now
        n_lines += 1
    assert n_lines > 100


def test_killed_at_any_byte_it_loses_at_most_the_answer_being_written(tmp_path):
    ends = {}
    for sitting in play(tmp_path, 11, 15):
        ends[len(sitting.path.read_bytes())] = sitting.now
    content, cut = sitting.path.read_bytes(), tmp_path / "cut.jsonl"

    def resume(end):
        cut.write_bytes(content[:end])
        return sitting.open(cut)

    assert {end: Reference.read(resume(end).pool) for end in ends} == ends
    start = 0
    for line in content.splitlines(keepends=True):
        expected = Reference.read(resume(start).pool)
        expected.label(39, "e")
        for length in 1, 9, len(line) - 2:
            project = resume(start + length)
            project.pool.add(39, "e")
            assert Reference.read(sitting.open(cut).pool) == expected
        start += len(line)
