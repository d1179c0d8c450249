import subprocess
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from skadanorm import AdaNormLogisticClassifier, BudgetedS3VMClassifier
from skadanorm.model_selection import LabeledOnlyClassifier
from tests.onnx.runtime import assert_same, blobs, export, few, run

X, y = blobs()
NAMES = np.array(["cat", "dog", "émeu"])
ESTIMATORS = [AdaNormLogisticClassifier, BudgetedS3VMClassifier]


def fitted(labels=y):
    return AdaNormLogisticClassifier(random_state=0).fit(X, labels)


@pytest.mark.parametrize(
    "labels",
    [NAMES[y], NAMES.astype(object)[y], y * 2**40 - 5, np.uint8(y), y > 0, y * 2.0],
    ids=["str", "object", "int64", "uint8", "bool", "float"],
)
def test_labels_in_every_form_of_output(labels):
    model = fitted(labels)
    expected, classes = model.predict_proba(X), model.classes_.tolist()
    predicted, maps = run(export(model, X), X)
    assert_array_equal(predicted, model.predict(X))
    assert_allclose([[row[c] for c in classes] for row in maps], expected, atol=1e-7)
    predicted, *columns = run(export(model, X, zipmap="columns"), X)
    assert_array_equal(predicted, model.predict(X))
    assert_allclose(np.transpose(columns), expected)
    *_, listed = run(export(model, X, zipmap=False, output_class_labels=True), X)
    assert listed.tolist() == classes


def test_nocl_gives_positions_and_stores_no_label():
    model = fitted(NAMES[y])
    exported = export(model, X, nocl=True)
    codes, maps = run(exported, X)
    assert_array_equal(NAMES[codes], model.predict(X))
    assert sorted(maps[0]) == [0, 1, 2]
    assert b"dog" not in exported.SerializeToString()


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_in_a_pipeline_and_around_labeled_only(kind):
    wrapped = LabeledOnlyClassifier(kind(random_state=0))
    model = make_pipeline(StandardScaler(), wrapped).fit(X, few(y))
    assert_same(model, X)
    model = make_pipeline(StandardScaler(), kind(random_state=0)).fit(X, NAMES[y])
    rows = X.astype(np.float32)
    assert_same(model, rows, tolerance=1e-5)
    assert_array_equal(run(export(model, rows), rows)[0], model.predict(rows))


def test_in_a_search():
    search = GridSearchCV(fitted(), {"alpha": [0, 0.1]}, cv=2).fit(X, NAMES[y])
    assert_same(search, X.astype(np.float32))


def test_raw_scores_reach_a_pipeline_inside_a_search():
    search = GridSearchCV(make_pipeline(StandardScaler(), fitted()), {}, cv=2)
    assert_same(search.fit(X, y), X.astype(np.float32), tolerance=1e-5)


@pytest.mark.parametrize("method", ["decision_function", "predict_proba", "calibrated"])
def test_an_ensemble_gets_the_numbers_that_it_was_fitted_on(method):
    if method == "calibrated":
        model = CalibratedClassifierCV(fitted(), cv=2)
    else:
        model = StackingClassifier([("only", fitted())], cv=2, stack_method=method)
    rows = X.astype(np.float32)
    _, probabilities = run(export(model.fit(X, y), rows, zipmap=False), rows)
    assert_allclose(probabilities, model.predict_proba(rows), atol=1e-5)


@pytest.mark.parametrize("opset", [13, 21, None])
@pytest.mark.parametrize("metric", ["euclidean", "learned"])
def test_other_opsets_and_integer_input(opset, metric):
    if opset is None and onnxruntime.__version__.startswith("1.19."):
        pytest.skip("This runtime stops at opset 21, and skl2onnx's default is later.")
    model = BudgetedS3VMClassifier(metric=metric, random_state=0).fit(X, few(y))
    assert_same(model, X.astype(np.int64), target_opset=opset)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_missing_cell_that_python_refuses_gives_nan(kind):
    is_linear = kind is AdaNormLogisticClassifier
    params = {"standardize": False} if is_linear else {"metric": "euclidean"}
    model, rows = kind(random_state=0, **params).fit(X, y), X[:2].copy()
    rows[0, 1] = np.nan
    _, probabilities = run(export(model, X, zipmap=False), rows)
    assert np.isnan(probabilities[0]).all()
    assert_allclose(probabilities[1:], model.predict_proba(rows[1:]))


@pytest.mark.parametrize("case", ["threshold", "pipeline", "isotonic", "sublinear"])
def test_skl2onnx_still_changes_the_answers_that_the_manual_lists(case):
    """Around scikit-learn's own model. If one fails, take it off the manual's list."""
    plain, rows, labels = LogisticRegression(), np.float32(X), y == 0
    scaled = make_pipeline(StandardScaler(), plain)
    model, options = {
        "threshold": (TunedThresholdClassifierCV(plain, scoring="recall", cv=2), {}),
        "pipeline": (CalibratedClassifierCV(scaled, cv=2), {}),
        "isotonic": (CalibratedClassifierCV(plain, cv=2, method="isotonic"), {}),
        "sublinear": (
            make_pipeline(TfidfVectorizer(sublinear_tf=True), plain),
            {"tfidfvectorizer__locale": "C"},
        ),
    }[case]
    if case == "sublinear":
        rows = np.where(labels, "aa aa aa bb", "bb bb aa cc")
    options["zipmap"] = False
    exported = to_onnx(
        model.fit(rows, labels), rows[:1], options=options, target_opset=18
    )
    predicted, probabilities = run(exported, rows)
    is_same = np.allclose(probabilities, model.predict_proba(rows), atol=1e-4)
    assert not (is_same and np.array_equal(predicted, model.predict(rows)))


def test_models_that_cannot_predict_are_refused():
    unlabeled = BudgetedS3VMClassifier().partial_fit(X, np.full(120, -1), [0, 1])
    for model in [*(kind() for kind in ESTIMATORS), unlabeled]:
        with pytest.raises(NotFittedError):
            export(model, X)


def test_refusals_say_why():
    model = fitted()
    with pytest.raises(ValueError, match="target_opset=13 or later"):
        export(model, X, target_opset=12)
    with pytest.raises(ValueError, match="rows of 4 features"):
        export(model, X[:, :3])
    with pytest.raises(ValueError, match="one numeric tensor"):
        to_onnx(model, pd.DataFrame(X, columns=list("abcd")))
    with pytest.raises(ValueError, match="needs zipmap=False"):
        export(model, X, output_class_labels=True)
    with pytest.raises(ValueError, match="Export the estimator inside"):
        export(LabeledOnlyClassifier(LinearSVC()).fit(X, y), X)
    model.classes_ = model.classes_ + 0.5
    with pytest.raises(ValueError, match=r"strings or 64-bit integers.*nocl"):
        export(model, X)


def test_the_libraries_are_imported_only_by_register():
    code = (
        "import sys, skadanorm.onnx, skadanorm.model_selection;"
        "assert not {'onnx', 'skl2onnx', 'onnxruntime'} & set(sys.modules);"
        "sys.modules['skl2onnx'] = None; skadanorm.onnx.register()"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True)
    message = result.stderr.splitlines()[-1]
    assert b"skl2onnx" in message
    assert message.endswith(b'pip install "skadanorm[onnx]".')


def test_a_column_transformer_has_an_input_for_each_column():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(site=["north", "south"] * 60)
    encoder = make_column_transformer(
        (OneHotEncoder(), ["site"]), remainder="passthrough"
    )
    model = make_pipeline(encoder, BudgetedS3VMClassifier(metric="learned"))
    exported = export(model.fit(frame, y), frame, zipmap=False)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    inputs = {name: frame[[name]].to_numpy() for name in frame}
    labels, probabilities = session.run(None, inputs)
    assert_array_equal(labels, model.predict(frame))
    assert_allclose(probabilities, model.predict_proba(frame), atol=1e-4)
