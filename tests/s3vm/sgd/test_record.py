"""The state as a record of plain values."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_equal

from skadanorm._s3vm import upgrades
from skadanorm._s3vm.sgd import state as sgd
from tests.stored.raw import read_raw

from .helpers import blobs, fit, scores

SUPPORT = {"vectors", "coef", "packed_factor"}
RESERVOIR = {"vectors", "codes", "weights", "priorities", "threshold", "n_seen"}
PARTS = {
    "labeled": SUPPORT,
    "unlabeled": SUPPORT,
    "past_labeled": RESERVOIR,
    "past_unlabeled": RESERVOIR,
}
OTHERS = {"seed", "gamma", "C", "C_graph", "n_steps", "n_default_steps", "elapsed"}
OTHERS |= {"averaged_weight", "class_totals", "recent_scores", "recent_codes"}


def assert_follows_the_schema(record):
    """A change that fails here needs a new format, with an upgrade."""
    assert record.keys() == OTHERS | PARTS.keys()
    assert {name: record[name].keys() for name in PARTS} == PARTS
    assert not re.search(b"skadanorm|scipy", pickle.dumps(record))


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_a_record_is_plain_and_loses_nothing(container):
    X, _, codes = blobs(n_classes=3)
    X, small = container(X), {"budget_labeled": 8, "budget_unlabeled": 8}
    state = fit(X, codes, **small)
    assert_follows_the_schema(state.to_record())
    loaded = sgd.SGDState.from_record(state.to_record())
    assert_equal(
        fit(X, codes, state=loaded, **small).to_record(),
        fit(X, codes, state=state, **small).to_record(),
    )


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("name", ["sgd", "sgd_stream"])
def test_format_1_is_upgraded(name, container):
    path = Path(__file__).parents[2] / "stored" / "format1" / f"{name}.pkl"
    case = pickle.loads(path.read_bytes())
    stored = read_raw(case["model"])
    for part in (stored["_model"]["memory"][part] for part in PARTS):
        part["vectors"] = container(part["vectors"])
    record = upgrades.from_format_1(stored)["resume"]["memory"]
    assert_follows_the_schema(record)
    predicted = scores(sgd.SGDState.from_record(record), case["X"]).argmax(axis=1)
    assert_equal(predicted, case["probabilities"].argmax(axis=1))
