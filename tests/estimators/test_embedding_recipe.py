"""The manual's recipe for sentence embeddings, run around a stand-in for the model."""

import re
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.pipeline import make_pipeline

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool

PAGE = Path(__file__).parents[2] / "doc" / "labeling.rst"
TEXTS = ["refund my order", "reset my password", "a refund please", "wrong password"]


class SentenceTransformer:
    """Like the real one, it takes a list of texts, but no Series."""

    def __init__(self, name):
        self.vectorizer = HashingVectorizer(n_features=64)

    def encode(self, texts, normalize_embeddings=False):
        if not isinstance(texts, list):
            raise TypeError(f"Not a list: {type(texts)}")
        return self.vectorizer.transform(texts).toarray()


@pytest.mark.skipif(not PAGE.exists(), reason="The manual is not beside the tests.")
@pytest.mark.parametrize(
    "hold", [list, np.array, pl.Series, lambda texts: pd.Series(texts, [9, 7, 5, 3])]
)
def test_the_recipe_takes_texts_in_any_column(hold, monkeypatch):
    module = SimpleNamespace(SentenceTransformer=SentenceTransformer)
    monkeypatch.setitem(sys.modules, "sentence_transformers", module)
    monkeypatch.setitem(sys.modules, "skrub", SimpleNamespace(TableVectorizer=object))
    pattern = r"^ +from sentence_transformers .*\n(?: +.*\n|\n)+"
    recipe = re.search(pattern, PAGE.read_text("utf-8"), re.MULTILINE)[0]
    names = {each.__name__: each for each in (make_pipeline, BudgetedS3VMClassifier)}
    exec(textwrap.dedent(recipe), names)

    texts, expected = hold(TEXTS), ["billing", "login"] * 2
    pool = LabelPool(texts, estimator=names["for_texts"], random_state=0)
    assert pool.add([0, 1], expected[:2]).estimator_.predict(texts).tolist() == expected
    model = names["for_texts"].fit(texts, [*expected[:2], None, None])
    assert model.predict(texts).tolist() == expected
