import pickle
import re
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from tests.labeling.data import blobs, label_rounds, small_pool
from tests.stored.raw import read_raw

X, codes = blobs([250, 250, 100], spread=3)
y = np.array(["a", "bb", "c"])[codes]


def in_progress(X, **params):
    pool = small_pool(X, seed=None, **params)
    label_rounds(pool, y, 2, 6)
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
        assert_array_equal(
            resumed.estimator_.predict_proba(X), pool.estimator_.predict_proba(X)
        )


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
