"""Store small models in the current format, with what they must go on predicting.

Run it once for each new format: ``python -m tests.stored.write``.
"""

import pickle
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from skadanorm._base.storage import FORMAT_VERSION
from skadanorm.model_selection import LabeledOnlyClassifier
from tests.learners import adanorm, sgd, spectral, stream, task


def wide(X):
    return sp.hstack([sp.csr_matrix(X), sp.csr_matrix((len(X), 1000))], format="csr")


def labeled_only():
    return LabeledOnlyClassifier(adanorm())


def models():
    """Yield a name, a model, and rows of its task that it has not seen."""
    for name, make, params, form, is_stream in [
        ("adanorm", adanorm, {}, np.asarray, False),
        (
            "adanorm_stream",
            adanorm,
            {"standardize": True, "half_life": 50},
            np.asarray,
            True,
        ),
        ("spectral", spectral, {}, np.asarray, False),
        ("spectral_stream", spectral, {}, np.asarray, True),
        ("spectral_sparse", spectral, {}, wide, False),
        ("sgd", sgd, {}, np.asarray, False),
        ("sgd_stream", sgd, {}, np.asarray, True),
        ("labeled_only", labeled_only, {}, np.asarray, True),
    ]:
        X, y = task(make)
        model = make(**params)
        model = stream(model, form(X), y) if is_stream else model.fit(form(X), y)
        X, y = task(adanorm, seed=1)
        yield name, model, form(X), y


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format{FORMAT_VERSION}"
    folder.mkdir()  # an existing format is never rewritten
    for name, model, X, y in models():
        stored = pickle.dumps(model, protocol=4)  # before predicting, which would solve
        case = {
            "model": stored,
            "X": X,
            "y": y,
            "probabilities": model.predict_proba(X),
        }
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(case, protocol=4))
