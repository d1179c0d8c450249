"""From texts to numbers, by parts that a model file can hold without this module."""

import pickle
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

HAN = r"\u3400-\u9fff\uf900-\ufaff"
# Thai, Lao, Myanmar, Khmer and kana: no spaces, and a letter alone says little.
UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff"
# \w lacks the marks that Indic scripts write their vowels with.
LETTER = rf"(?:[^\W{HAN}{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
# A Chinese character, a pair of unspaced letters, or a word. The pairs overlap, so
# all is matched in a lookahead.
TOKEN = rf"(?=([{HAN}]|[{UNSPACED}]{{2}}|(?<!{LETTER}){LETTER}{{2,}}))"


def text_encoder(embedder: str | None) -> list[Any]:
    """Return tf-idf, or the sentence-transformers model of this name or folder."""
    if embedder is None:
        return [TfidfVectorizer(sublinear_tf=True, token_pattern=TOKEN)]
    try:
        from sentence_transformers import SentenceTransformer
    except ModuleNotFoundError as error:
        raise ValueError(
            "--embedder needs a package: pip install sentence-transformers"
        ) from error
    encode = SentenceTransformer(embedder).encode
    embed = FunctionTransformer(encode, kw_args={"normalize_embeddings": True})
    return [FunctionTransformer(list), embed]  # it would read a Series by its index


def pickled(model: Pipeline, *, compact: bool = False) -> bytes:
    """Return the model's file. An embedder leaves its GPU, to load anywhere."""
    *steps, (name, classifier) = model.steps
    if hasattr(steps[-1][1], "func"):
        steps[-1][1].func.__self__.to("cpu")
    classifier = classifier.compact() if compact else classifier
    return pickle.dumps(Pipeline([*steps, (name, classifier)]))
