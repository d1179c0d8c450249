"""The manual's recipe for tf-idf gives Python's answers, in any script."""

# ruff: noqa: RUF001

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skl2onnx import to_onnx
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from skadanorm import AdaNormLogisticClassifier, BudgetedS3VMClassifier
from tests.onnx.runtime import run

TEXTS = [
    "Café crème, s'il vous plaît",
    "Cafe\u0301 with a combining accent",
    "GRÖSSE Straße Übung",
    "İstanbul Çarşı",
    "ΟΔΟΣ και οδός",
    "Привет, МИР",
    "返金 をお願いします。",
    "退款，谢谢",
    "환불 요청",
    "استرداد المبلغ ١٢٣",
    "החזר כספי",
    "कृपया पैसे वापस करें",
    "ขอเงินคืน",
    "order_id 42, ½ price, 10m² Ⅳx",
    "thanks🙂again\u00a0and\tagain\nagain",
    "a b # I",
    "",
    "plain refund request",
]


@pytest.mark.parametrize("ngram_range", [(1, 1), (1, 2)])
@pytest.mark.parametrize("kind", [AdaNormLogisticClassifier, BudgetedS3VMClassifier])
def test_text_that_is_not_ascii_gets_the_same_answers(kind, ngram_range):
    texts = np.array([text.lower() for text in TEXTS], object)
    vectorizer = TfidfVectorizer(lowercase=False, ngram_range=ngram_range)
    model = make_pipeline(vectorizer, kind(random_state=0))
    model.fit(texts, np.arange(len(texts)) % 4 % 3)  # even classes would tie
    options = {"zipmap": False, "tfidfvectorizer__tokenexp": r"[\pL\pN_]{2,}"}
    exported = to_onnx(model, texts[:1].astype(str), target_opset=18, options=options)
    assert "StringNormalizer" not in {node.op_type for node in exported.graph.node}
    for batch in texts, *texts[:, np.newaxis]:
        labels, probabilities = run(exported, batch)
        assert_allclose(probabilities, model.predict_proba(batch), atol=1e-4)
        assert_array_equal(labels, model.predict(batch))
