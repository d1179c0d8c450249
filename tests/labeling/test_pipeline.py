import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool
from tests.labeling.data import label_rounds

rng = np.random.default_rng(0)
y = np.array(["refund", "login"])[rng.integers(2, size=80)]
TEXTS = [f"{topic} {topic} word{rng.integers(9)} item{rng.integers(9)}" for topic in y]
FRAME = pd.DataFrame({"topic": y, "size": rng.normal(size=80)}, index=range(500, 580))


class Counting(TfidfVectorizer):
    n_read = 0

    def decode(self, doc):
        Counting.n_read += 1
        return doc


def pool_of(X, *steps):
    estimator = make_pipeline(*steps, BudgetedS3VMClassifier())
    return LabelPool(X, estimator=estimator, random_state=0)


def columns(encoder):
    return make_column_transformer((encoder, ["topic"]), remainder="passthrough")


@pytest.mark.parametrize(
    ("X", "steps"),
    [
        (TEXTS, [TfidfVectorizer(), "passthrough"]),
        (
            FRAME,
            [
                columns(OneHotEncoder(sparse_output=False)).set_output(
                    transform="pandas"
                )
            ],
        ),
        (pd.get_dummies(FRAME), []),
    ],
)
def test_raw_rows_go_in_and_the_models_read_them(X, steps):
    pool = pool_of(X[:60], *steps).extend(X[60:]).extend(X[:0])
    label_rounds(pool, y, 2, 10)
    probabilities, rows = pool.estimator_.predict_proba(X), pool.audit(20)
    assert_allclose(pool._learner.probabilities(rows), probabilities[rows], atol=1e-6)
    pool = pickle.loads(pickle.dumps(pool.add(rows, y[rows])))
    assert_allclose(pool.report().estimator.predict_proba(X), probabilities)
    assert_array_equal(pool.estimator_.predict(X), y)
    renamed = pool.rename({"login": "z"}).report().estimator
    assert set(renamed.predict(X)) == set(renamed.classes_) == {"refund", "z"}


def test_each_row_is_transformed_once():
    Counting.n_read, step = 0, Counting()
    pool = pickle.loads(pickle.dumps(pool_of(TEXTS[:60], step))).extend(TEXTS[60:])
    label_rounds(pool, y, 2, 5)
    rows = pool.audit(10)
    pool.add(rows, y[rows]).report()
    assert Counting.n_read == 80
    assert not hasattr(step, "vocabulary_")


def test_fitting_the_model_again_leaves_the_pools_transformers():
    pool = pool_of(TEXTS, make_pipeline(make_union(TfidfVectorizer())))
    pool.add(range(20), y[:20]).estimator_[:-1].fit(["aa", "bb"])
    assert pool.add(20, y[20]).estimator_.score(TEXTS, y) == 1


@pytest.mark.parametrize(
    ("X", "steps", "message"),
    [
        (TEXTS, [TfidfVectorizer(), SelectKBest()], "step 'selectkbest', needs labels"),
        (FRAME, [columns(TargetEncoder())], "TargetEncoder, in the pipeline's step"),
        (TEXTS, [StandardScaler()], "step 'standardscaler'"),
    ],
)
def test_a_step_that_fails_is_named(X, steps, message):
    with pytest.raises(ValueError, match=message):
        pool_of(X, *steps)


def test_the_last_step_must_be_the_s3vm():
    with pytest.raises(TypeError, match="a Pipeline that ends in one"):
        LabelPool(
            TEXTS, estimator=make_pipeline(TfidfVectorizer(), LogisticRegression())
        )


def test_one_text_is_not_taken_for_many():
    pool = pool_of(TEXTS, TfidfVectorizer())
    with pytest.raises(ValueError, match="string object received"):
        pool.extend("refund please")
    assert len(pool.y_) == 80


def test_the_pipelines_own_parameters_are_kept():
    given = make_pipeline(
        TfidfVectorizer(), BudgetedS3VMClassifier(), transform_input=["X_val"]
    )
    pool = LabelPool(TEXTS, estimator=given).add(range(10), y[:10])
    assert pickle.loads(pickle.dumps(pool)).estimator_.transform_input == ["X_val"]
