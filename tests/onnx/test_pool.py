"""The model of an audit's report, after its classes were renamed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skadanorm import AdaNormLogisticClassifier, BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool, RenamedClassifier
from tests.onnx.runtime import blobs, export, run

X, y = blobs()
NAMES = np.array(["cat", "dog", "emu"])


def assert_same(model, rows):
    labels, probabilities = run(export(model, X, zipmap=False), rows)
    assert_array_equal(labels, model.predict(rows))
    assert_allclose(probabilities, model.predict_proba(rows), atol=1e-10)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], labels)


@pytest.mark.parametrize("is_pipeline", [False, True])
@pytest.mark.parametrize("name", ["zèbre", "emu"], ids=["renamed", "merged"])
def test_the_audited_model_exports_after_a_rename(name, is_pipeline):
    estimator = BudgetedS3VMClassifier()
    if is_pipeline:
        estimator = make_pipeline(StandardScaler(), estimator)
    pool = LabelPool(X, estimator=estimator, random_state=0)
    rows = pool.add(range(30), NAMES[y[:30]]).audit(30)
    pool.add(rows, NAMES[y[rows]]).rename({"cat": name})
    model = pool.report().estimator
    assert model.classes_.tolist() == sorted({name, "dog", "emu"})
    assert_same(model, X)


def test_a_tie_goes_to_the_class_that_won_before():
    model = AdaNormLogisticClassifier().fit(X, y)
    model.coef_, model.intercept_ = np.zeros((3, 4)), np.zeros(3)
    renamed = RenamedClassifier(model, ["c", "b", "a"])
    assert set(renamed.predict(X)) == {"c"}
    assert_same(renamed, X)
    with pytest.raises(ValueError, match="no raw_scores"):
        export(renamed, X, raw_scores=True)


def test_a_class_name_with_a_stray_byte_is_refused_by_name():
    stray = b"caf\xe9".decode(errors="surrogateescape")
    model = AdaNormLogisticClassifier().fit(X, np.where(y, "tea", stray))
    with pytest.raises(ValueError, match=r"valid Unicode.*caf\\udce9.*nocl"):
        export(model, X)
    labels, _ = run(export(model, X, zipmap=False, nocl=True), X)
    assert_array_equal(model.classes_[labels], model.predict(X))
