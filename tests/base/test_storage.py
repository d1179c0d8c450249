"""Stored models: what their bytes hold, and that they go on as if never stored."""

import copy
import pickle
import pickletools
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import skops.io
from numpy.testing import assert_array_equal

from skadanorm._base.storage import FORMAT_VERSION, StoredMixin
from skadanorm.model_selection import LabeledOnlyClassifier
from tests.learners import adanorm, every_learner, sgd, snapshot, spectral, stream, task

VARIANTS = {
    "adanorm": (adanorm, {}),
    "adanorm-drifting": (
        adanorm,
        {"standardize": True, "half_life": 30, "class_weight": "balanced"},
    ),
    "adanorm-noisy": (adanorm, {"gradient_noise": 0.1, "random_state": None}),
    "spectral": (spectral, {"random_state": None}),
    "sgd": (sgd, {"random_state": None}),
    "sgd-removal": (sgd, {"maintenance": "removal", "graph": "complete"}),
}


def widened(X):
    return sp.hstack([sp.csr_array(X), sp.csr_array((len(X), 1200))], format="csr")


@pytest.fixture(params=VARIANTS)
def variant(request):
    return VARIANTS[request.param]


@pytest.fixture(params=["fitted", "mid-stream", "sparse"])
def trained(request, variant):
    """Return a model, and rows that it has not seen."""
    make, params = variant
    X, y = task(make, 120)
    X = widened(X) if request.param == "sparse" else X
    model = make(**params)
    if request.param == "mid-stream":
        return stream(model, X[:80], y[:80]), X[80:], y[80:]
    return model.fit(X[:80], y[:80]), X[80:], y[80:]


def through_skops(model):
    data = skops.io.dumps(model)
    public_name = f"skadanorm.{type(model).__name__}"
    trusted = [public_name]
    return skops.io.loads(data, trusted=trusted)


def named_globals(data):
    """Return the module and name of everything that loading the pickle imports."""
    operations = pickletools.genops(data)
    return {tuple(arg.split()) for op, arg, _ in operations if op.name == "GLOBAL"}


def test_a_pickle_names_one_class_of_ours_and_the_format(trained):
    model = trained[0]
    data = pickle.dumps(model, protocol=3)
    foreign = ("numpy", "builtins")
    ours = {name for name in named_globals(data) if not name[0].startswith(foreign)}
    assert ours == {("skadanorm", type(model).__name__)}
    assert b"skadanorm._" not in data and b"numpy.random" not in data
    assert model.__getstate__()["_skadanorm_format"] == FORMAT_VERSION


def test_every_kind_of_copy_resumes_to_the_same_bits(trained, tmp_path):
    model, X, y = trained
    path = tmp_path / "model.joblib"
    joblib.dump(model, path)
    stored = path.read_bytes()
    copies = [
        pickle.loads(pickle.dumps(model)),
        copy.copy(model),
        copy.deepcopy(model),
        through_skops(model),
        joblib.load(path, mmap_mode="r"),
        joblib.load(path, mmap_mode="r+"),
    ]
    now = model.predict_proba(X)
    later = stream(model, X, y).predict_proba(X)
    for loaded in copies:
        assert_array_equal(loaded.predict_proba(X), now)
        assert type(loaded.predict(X)) is np.ndarray
        assert_array_equal(stream(loaded, X, y).predict_proba(X), later)
    assert path.read_bytes() == stored


@every_learner
def test_a_mapped_model_can_be_stored_again(make, tmp_path):
    X, y = task(make)
    joblib.dump(make().fit(X, y), tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r").partial_fit(X, y)
    for again in (pickle.loads(pickle.dumps(mapped)), through_skops(mapped)):
        assert_array_equal(again.predict_proba(X), mapped.predict_proba(X))


def test_a_mapped_model_starts_warm(tmp_path):
    X, y = task(adanorm)
    model = adanorm(warm_start=True).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(mapped.fit(X, y).coef_, model.fit(X, y).coef_)


@every_learner
def test_names_and_word_labels_survive(make):
    X, y = task(make)
    X = pd.DataFrame(X, columns=list("abcd"))
    y = pd.Series(y).map({0: "cat", 1: "dog", 2: "eel"})
    model = make(class_weight={"cat": 2}).fit(X, y)
    for loaded in (pickle.loads(pickle.dumps(model)), through_skops(model)):
        assert loaded.feature_names_in_.tolist() == list("abcd")
        assert_array_equal(loaded.predict(X), model.predict(X))
        assert loaded.partial_fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("make", [spectral, sgd])
def test_a_stream_stored_before_its_first_label(make):
    X, y = task(make)
    model = make().partial_fit(X, np.full(60, -1), [0, 1, 2])
    loaded = through_skops(model)
    assert_array_equal(stream(loaded, X, y).dual_coef_, stream(model, X, y).dual_coef_)


@every_learner
def test_an_unfitted_estimator_keeps_its_parameters(make):
    for loaded in (pickle.loads(pickle.dumps(make())), through_skops(make())):
        assert vars(loaded) == vars(make())


@every_learner
def test_predicting_leaves_nothing_in_a_fitted_models_pickle(make):
    X, y = task(make)
    model = make().fit(X, y)
    before = snapshot(model)
    model.predict_proba(X.astype(np.float32))
    assert snapshot(model) == before


@every_learner
def test_a_newer_format_is_refused(make):
    state = make().fit(*task(make)).__getstate__()
    state["_skadanorm_format"] = FORMAT_VERSION + 1
    with pytest.raises(ValueError, match=f"format {FORMAT_VERSION + 1}.*Upgrade"):
        make().__setstate__(state)


def test_upgrades_run_in_turn_from_the_stored_format(monkeypatch):
    def step(name):
        return lambda stored: stored | {"steps": [*stored["steps"], name]}

    class Stored(StoredMixin):
        _upgrades = SimpleNamespace(
            from_format_1=step("one"),
            from_format_2=step("two"),
            from_format_4=step("four"),
        )

    monkeypatch.setattr("skadanorm._base.storage.FORMAT_VERSION", 5)
    model = Stored()
    model.__setstate__({"steps": [], "_skadanorm_format": 2})
    assert vars(model) == {"steps": ["two", "four"]}


def test_a_parameter_that_a_file_lacks_takes_its_default():
    model = LabeledOnlyClassifier(adanorm(), unlabeled=9)
    state = model.__getstate__()
    del state["unlabeled"]
    loaded = LabeledOnlyClassifier.__new__(LabeledOnlyClassifier)
    loaded.__setstate__(state)
    assert loaded.get_params()["unlabeled"] == "auto"
