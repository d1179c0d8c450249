"""Arrow's tables, record batches and columns read as a pandas frame does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skadanorm._data.features import check_features
from skadanorm._data.labels import read_labels
from tests.data.test_times import DATES, NOISE, Y, both, in_pandas, learned

pa = pytest.importorskip("pyarrow")

either_table = pytest.mark.parametrize("hold", [pa.table, pa.record_batch])
WITH_A_NULL = pa.array([5, None, 7]).dictionary_encode()


@both
@either_table
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_model_fitted_in_seconds_predicts_in_nanoseconds(make, hold):
    model = make().fit(hold({"noise": NOISE, "when": DATES}), Y)
    later = hold({"noise": NOISE, "when": DATES.astype("M8[ns]")})
    expected = make().fit(in_pandas(), Y).predict_proba(in_pandas())
    assert_array_equal(model.predict_proba(later), expected)
    assert model.feature_names_in_.tolist() == ["noise", "when"]


@either_table
def test_a_null_in_a_dictionary_column_is_a_missing_cell(hold):
    X = hold({"code": WITH_A_NULL, "flag": [True, False, None]})
    expected = [[5, 1], [np.nan, 0], [7, np.nan]]
    for table in X, X.to_pandas(), X.to_pandas(types_mapper=pd.ArrowDtype):
        assert_array_equal(check_features(table, allow_nan=True), expected)
    with pytest.raises(ValueError, match="missing cells, in columns 'code', 'flag'"):
        check_features(X)


@pytest.mark.parametrize(
    "y",
    [
        WITH_A_NULL,
        pa.chunked_array([WITH_A_NULL]),
        pa.table({"label": WITH_A_NULL}),
        pa.record_batch({"label": WITH_A_NULL}),
    ],
)
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_a_null_in_a_dictionary_of_labels_is_a_missing_label(y):
    labels = read_labels(y)
    assert (labels.values.tolist(), labels.missing.tolist()) == ([5, 7], [0, 1, 0])


@either_table
def test_the_labeled_rows_of_a_table_are_scored(hold):
    X, y = hold({"noise": NOISE, "when": DATES}), np.where(np.arange(60) % 3, Y, -1)
    model = learned().fit(X, y)
    assert model.score(X, y) == np.mean((model.predict(X) == y)[y >= 0])
