"""Files of answers in every released version give the same pool. Never rewrite them."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from skadanorm.labeling import LabelPool
from skadanorm.labeling._project.answers_file import VERSION
from skadanorm.labeling._project.project import Project

# Even rows are of one class, and odd ones of the other.
X = np.column_stack([np.arange(24) % 2 * 10, np.arange(24) / 24])
SHOW = [
    "I was charged twice.",
    " cafe\u0301\r\n退款 ",
    {"name": "Zoë", "age": 31.0, "share": 0.1 + 0.2, "note": None},
    np.arange(6).reshape(2, 3),
    Path("scans", "a.png"),
    [1, "b"],
    "I was charged twice.",
    *(f"text {row}" for row in range(7, 24)),
]
# The labeled rows after the first seven, the audit's open rows, and its labels.
EXPECTED = {1: ([9, 12, 15], [20], 2), 2: ([8, 9, 11, 14, 17], [18], 3)}


def stored(version):
    return Path(__file__).with_name(f"answers{version}.jsonl")


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_stored_file_resumes(tmp_path, version):
    later, pending, n_audited = EXPECTED[version]
    path = shutil.copy(stored(version), tmp_path)
    project = Project(LabelPool(X, random_state=5), SHOW, path)
    pool = project.pool
    assert project.notices == []
    assert pool.y_.tolist() == [
        ["even", "ödd"][row % 2] if row < 7 or row in later else -1 for row in range(24)
    ]
    assert pool.skipped_.tolist() == [7]
    assert [r for r, a in project.answers.items() if a.action == "confirm"] == [2]
    assert pool._log.state.evidence.read[9] == "ödd"
    assert project.audit_rows == pending
    report = pool.report()
    assert (report.n_labels, report.n_audited) == (8, n_audited)
    assert report.accuracy.estimate == 1
    assert Path(path).read_bytes() == stored(version).read_bytes()


def test_a_key_is_what_the_manual_says():
    key = hashlib.sha256("caf\u00e9 退款".encode()).hexdigest()[:16]
    assert f'"row": 1, "key": "{key}"' in stored(1).read_text("utf-8")
