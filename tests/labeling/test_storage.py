import copy
import pickle
import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from skadanorm.labeling import LabelPool
from tests.labeling.data import blobs, label_rounds, small_pool
from tests.stored.raw import read_raw

STORED = Path(__file__).parents[1] / "stored"
X, codes = blobs([250, 250, 100], spread=3)
y = np.array(["a", "bb", "c"])[codes]


def in_progress(X, **params):
    pool = small_pool(X, seed=None, **params)
    label_rounds(pool, y, 2, 6)
    found = pool.suggest(30, find="c")
    pool.add(found, y[found])
    rows = pool.skip(pool.suggest(2)).audit(20)
    return pool.add(rows[:10], y[rows[:10]]), rows[10:]


@pytest.mark.parametrize(
    ("X", "metric"),
    [(sp.csr_matrix(X), "cosine"), (pd.DataFrame(X).add_prefix("x"), "learned")],
)
def test_a_stored_pool_resumes_where_it_stopped(X, metric, tmp_path):
    pool, pending = in_progress(X, metric=metric)
    joblib.dump(pool, tmp_path / "pool")
    mapped = joblib.load(tmp_path / "pool", mmap_mode="r")
    loaded = pickle.loads(pickle.dumps(mapped))
    pool.add(pending, y[pending])
    for resumed in (loaded, mapped):
        resumed.add(pending, y[pending])
        assert_array_equal(resumed.suggest(10), pool.suggest(10))
        assert resumed.accuracy() == pool.accuracy()
        assert str(resumed.report()) == str(pool.report())
        assert resumed.remaining("c") == pool.remaining("c")
        assert_array_equal(
            resumed.estimator_.predict_proba(X), pool.estimator_.predict_proba(X)
        )


def test_of_format_2s_pooled_audits_the_last_models_remain():
    case = pickle.loads((STORED / "format2" / "labeling.pool").read_bytes())
    stored = read_raw(case["pool"])
    stored["estimator"] = pickle.loads(case["pool"])._learner.template
    old, pending = stored["audits"], np.flatnonzero(case["y_"] == -1)[-3:]
    stored["audits"] = {
        "rows": np.append(old["rows"], pending),
        "predictions": np.append(old["predictions"], case["y"][pending]),
        "n_chosen": np.repeat([6, 9, 12], [4, 6, 3]),
    }
    pool = LabelPool.__new__(LabelPool)
    pool.__setstate__(stored)
    pool = pickle.loads(pickle.dumps(pool))
    assert pool.accuracy().n_audited == 6
    with pytest.raises(ValueError, match=r"older release.*pool\.audit\(n\)"):
        pool.report()
    answered = copy.copy(pool).add(pending, case["y"][pending]).accuracy()
    assert (answered.estimate, answered.n_audited) == (1, 3)
    rows = pool.audit(5)
    assert pool.add(rows, case["y"][rows]).report().n_audited == 5


def test_a_pool_of_format_3_keeps_its_search_and_its_audited_model():
    case = pickle.loads((STORED / "format3" / "labeling.pool").read_bytes())
    pool = pickle.loads(case["pool"])
    assert dict(pool.remaining(1)) == pytest.approx(case["remaining"])
    for report in pool.report(), pickle.loads(case["report"]):
        probabilities = report.estimator.predict_proba(case["X"])
        assert probabilities == pytest.approx(case["probabilities"], abs=1e-6)
        assert report.threshold(0.7) == pytest.approx(case["threshold"])


def test_the_labels_alone_restart_a_pool():
    pool = small_pool(X)
    label_rounds(pool, y, 2, 6)
    assert_array_equal(small_pool(X, pool.y_).suggest(10), pool.suggest(10))


def test_the_file_names_nothing_private():
    stored = pickle.dumps(in_progress(sp.csr_matrix(X))[0], protocol=2)
    assert set(re.findall(rb"c(skadanorm[\w.]*|scipy[\w.]*)\n", stored)) == {
        b"skadanorm",
        b"skadanorm.labeling",
    }


def test_the_manual_has_every_stored_key():
    page = Path(__file__).parents[2] / "doc" / "storage_pool.inc"
    if not page.exists():
        pytest.skip("the manual is not beside the tests")
    stored = read_raw(pickle.dumps(small_pool(X)))
    keys = {
        f"{name}.{key}"
        for name, record in stored.items()
        if isinstance(record, dict)
        for key in record
    }
    assert keys == set(re.findall(r"\* - ``(\w+\.\w+)``", page.read_text()))
