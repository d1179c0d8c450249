"""Release 0.2 read dates in the unit that held them, and its models still do.

It wrote dates/format2.pkl: both estimators, fitted on a polars frame in milliseconds.
"""

import pickle
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

pl = pytest.importorskip("polars")  # not every Python with a wheel has it

CASE = pickle.loads((Path(__file__).parent / "dates" / "format2.pkl").read_bytes())
X, Y = pl.DataFrame(CASE["columns"]), CASE["y"]

pytestmark = pytest.mark.parametrize("which", [0, 1], ids=["adanorm", "s3vm"])


def test_it_keeps_its_answers_and_says_that_the_unit_matters(which):
    model = pickle.loads(CASE["models"][which])
    for copy in model, pickle.loads(pickle.dumps(model)), model.compact():
        with pytest.warns(UserWarning, match="column 'when' in whichever unit"):
            probabilities = copy.predict_proba(X)
        assert_allclose(probabilities, CASE["probabilities"][which], atol=1e-4)
    with pytest.warns(UserWarning, match="whichever unit"):
        assert model.partial_fit(X, Y).score(X, Y) > 0.9
    assert model.score(X.with_columns(pl.col("when").to_physical()), Y) > 0.9


def test_what_it_could_not_take_is_refused_by_name(which):
    model = pickle.loads(CASE["models"][which])
    with_gap = X.with_columns(pl.col("when").shift())
    for table in with_gap, pd.DataFrame(CASE["columns"]):
        with pytest.raises(ValueError, match=r"column 'when'.* Fit it again"):
            model.predict(table)


@pytest.mark.filterwarnings("error")
def test_a_new_fit_takes_any_unit(which):
    model = pickle.loads(CASE["models"][which]).fit(X, Y)
    assert model.score(X.with_columns(pl.col("when").dt.cast_time_unit("ns")), Y) > 0.9
