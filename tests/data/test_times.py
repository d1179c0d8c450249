"""Dates and durations mean one thing in any unit, time zone or container."""

import copy
import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skadanorm._data.features import check_features, for_checked_features
from skadanorm.labeling import LabelPool
from tests.learners import adanorm, snapshot, spectral

rng = np.random.default_rng(0)
SECONDS = 86400 * rng.integers(18000, 19000, 60)
DATES, NOISE = SECONDS.astype("M8[s]"), rng.normal(size=60)
Y = (np.median(SECONDS) < SECONDS).astype(int)


def in_pandas(unit="ns", convert=lambda column: column, dates=DATES):
    column = convert(pd.Series(dates.astype(f"M8[{unit}]")))
    return pd.DataFrame({"noise": NOISE, "when": column})


def in_polars(unit="us", convert=lambda column: column, dates=DATES):
    column = convert(pl.Series(dates.astype(f"M8[{unit}]")))
    return pl.DataFrame({"noise": NOISE, "when": column})


def in_tokyo(column):
    return column.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")


FORMS = {
    "pandas s": lambda **kw: in_pandas("s", **kw),
    "pandas ns": in_pandas,
    "pandas zone": lambda **kw: in_pandas("ms", in_tokyo, **kw),
    "pandas zoned objects": lambda **kw: in_pandas(
        "us", lambda c: in_tokyo(c).astype(object), **kw
    ),
    "pandas date objects": lambda **kw: in_pandas("s", lambda c: c.dt.date, **kw),
    "pandas periods": lambda **kw: in_pandas("s", lambda c: c.dt.to_period("D"), **kw),
    "pandas category": lambda **kw: in_pandas(
        "s", lambda c: c.astype("category"), **kw
    ),
    "polars ms": lambda **kw: in_polars("ms", **kw),
    "polars ns": lambda **kw: in_polars("ns", **kw),
    "polars date": lambda **kw: in_polars("D", **kw),
    "polars zone": lambda **kw: in_polars(
        "us",
        lambda c: c.dt.replace_time_zone("UTC").dt.convert_time_zone("America/Lima"),
        **kw,
    ),
    "objects": lambda **kw: in_pandas(**kw).to_numpy(),
    "lists": lambda **kw: in_pandas(**kw).to_numpy().tolist(),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def learned():
    return spectral(metric="learned")


def standardized():
    return adanorm(standardize=True)


both = pytest.mark.parametrize("make", [learned, standardized])


@every_form
def test_dates_are_seconds_since_1970_and_the_table_is_unchanged(form):
    X = form()
    before = copy.deepcopy(X)
    assert_array_equal(check_features(X), np.column_stack([NOISE, SECONDS]))
    assert repr(X) == repr(before)


@every_form
def test_a_missing_date_is_a_missing_cell(form):
    X = form(dates=np.where(np.arange(60) == 3, np.datetime64("NaT", "s"), DATES))
    assert np.argwhere(np.isnan(check_features(X, allow_nan=True))).tolist() == [[3, 1]]
    with pytest.raises(ValueError, match=r"missing cells, in column ('when'|1)\."):
        check_features(X)


def test_arrow_types():
    pa = pytest.importorskip("pyarrow")
    kinds = (
        "timestamp[ms][pyarrow]",
        "timestamp[us, tz=UTC][pyarrow]",
        "date32[pyarrow]",
    )
    for kind in kinds:
        frame = in_pandas().astype({"when": kind})
        for X in frame, pa.Table.from_pandas(frame):
            assert_array_equal(check_features(X)[:, 1], SECONDS)


@given(st.lists(st.integers(-(2**42), 2**42), min_size=1, max_size=5))
def test_every_unit_rounds_to_the_same_float(milliseconds):
    for kind in "Mm":
        times = np.array(milliseconds, f"{kind}8[ms]")[:, np.newaxis]
        expected = check_features(times)
        assert_allclose(expected[:, 0], np.divide(milliseconds, 1000), 1e-15, 1e-15)
        finer = times.astype(f"{kind}8[ns]")
        for X in finer, times.astype(object), pd.DataFrame(finer), pl.DataFrame(finer):
            assert_array_equal(check_features(X), expected)


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame])
def test_a_time_of_day_counts_from_midnight(hold):
    X = hold({"at": [dt.time(0, 1), dt.time(13, 0, 0, 500_000)]})
    assert check_features(X).tolist() == [[60], [46800.5]]


def test_the_first_and_last_dates_of_a_type_do_not_overflow():
    X = pl.from_numpy(np.array([[1 - 2**63], [2**63 - 1]], "M8[ns]"), schema=["self"])
    assert_allclose(check_features(X)[:, 0], [-(2**63) / 1e9, 2**63 / 1e9])


def test_an_integer_beside_a_duration_in_a_list_stays_a_number():
    assert check_features([[np.timedelta64(500, "ms"), 5]]).tolist() == [[0.5, 5]]


def test_times_without_a_meaning_are_refused_by_name():
    with pytest.raises(
        ValueError, match=r"mixes dates with other values in column 'a'"
    ):
        check_features(pd.DataFrame({"a": [dt.date(2020, 1, 1), 5.0]}))
    with pytest.raises(ValueError, match=r"column 0 .* no fixed length"):
        check_features(np.array([[1], [2]], "m8[M]"))
    with pytest.raises(ValueError, match=r"text in column 'a' .*to_datetime"):
        check_features(pd.DataFrame({"a": ["2020-01-01"]}))


@both
def test_fits_and_streams_do_not_depend_on_the_form(make):
    first, second, third = in_polars("us"), in_polars("ms"), FORMS["pandas zone"]()
    model = make().fit(first, Y)
    assert model.score(second, Y) > 0.9
    expected = model.predict_proba(first)
    assert_array_equal(make().fit(third, Y).predict_proba(second), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(third), expected)
    assert_allclose(model.compact().predict_proba(third), expected, atol=1e-4)
    streams = [
        make().partial_fit(first[:30], Y[:30], [0, 1]).partial_fit(later[30:], Y[30:])
        for later in (first, third)
    ]
    assert_array_equal(*(stream.predict_proba(second) for stream in streams))


def test_a_pool_takes_dates():
    pool = LabelPool(in_pandas(), estimator=learned(), random_state=0)
    rows = pool.suggest(20)
    assert pool.add(rows, Y[rows]).estimator_.score(in_polars("ms"), Y) > 0.85
    rows = pool.extend(in_polars("ms", dates=DATES + np.timedelta64(1, "s"))).audit(40)
    assert pool.add(rows, Y[rows % 60]).report().accuracy.estimate > 0.8


@both
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_column_must_keep_its_kind(make):
    numbers = in_polars("ms", lambda column: column.to_physical())
    durations = in_pandas(convert=lambda column: column - column.min())
    model = make().fit(in_pandas(), Y)
    before = snapshot(model)
    for X, found in (numbers, "numbers"), (durations, "durations"):
        with pytest.raises(ValueError, match=f"{found} in column 'when'.* on dates"):
            model.predict(X)
        with pytest.raises(ValueError, match="column 'when'"):
            model.partial_fit(X, Y)
    with pytest.raises(ValueError, match="numbers in column 1"):
        model.predict(numbers.to_numpy())
    assert snapshot(model) == before
    with pytest.raises(ValueError, match=r"dates in column 'when'.* on numbers"):
        model.fit(numbers, Y).predict(in_pandas())


@pytest.mark.filterwarnings("error")
def test_a_copy_reads_the_checked_matrix():
    X = in_pandas()
    model = standardized().fit(X, Y)
    probabilities = for_checked_features(model).predict_proba(check_features(X))
    assert_array_equal(probabilities, model.predict_proba(X))


def test_plain_floats_are_refused_by_a_model_of_an_array_of_dates():
    model = standardized().fit(DATES[:, np.newaxis], Y)
    with pytest.raises(ValueError, match="numbers in column 0"):
        model.predict(SECONDS[:, np.newaxis] * 1000.0)


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame])
def test_one_row_with_a_missing_date_needs_no_type(hold):
    model = learned().fit(in_pandas(), Y)
    typed = pd.DataFrame({"noise": [0.5], "when": np.array(["NaT"], "M8[s]")})
    assert_array_equal(
        model.predict_proba(hold({"noise": [0.5], "when": [None]})),
        model.predict_proba(typed),
    )
