"""Store small models in the current format, with what they must go on predicting.

Run it once for each new format: ``python -m tests.stored.write``.
"""

import pickle
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from skadanorm._base.storage import FORMAT_VERSION
from skadanorm.labeling import LabelPool
from skadanorm.model_selection import LabeledOnlyClassifier
from tests.learners import adanorm, sgd, spectral, stream, task

SHARES = [0.3, 0.3, 0.4]


def wide(X):
    return sp.hstack([sp.csr_matrix(X), sp.csr_matrix((len(X), 1000))], format="csr")


def labeled_only():
    return LabeledOnlyClassifier(adanorm())


def models():
    """Yield a name, a model, and rows of its task that it has not seen."""
    for name, make, params, form, is_stream in [
        ("adanorm", adanorm, {}, np.asarray, False),
        ("adanorm_auto_stream", adanorm, {}, np.asarray, True),
        (
            "adanorm_stream",
            adanorm,
            {"standardize": True, "half_life": 50},
            np.asarray,
            True,
        ),
        ("adanorm_robust", adanorm, {"standardize": "robust"}, wide, True),
        ("adanorm_l1", adanorm, {"alpha": 1e-3, "l1_ratio": 0.5}, wide, False),
        ("learned", spectral, {"metric": "learned"}, np.asarray, False),
        ("learned_sparse", spectral, {"metric": "learned"}, wide, False),
        (
            "cosine",
            spectral,
            {"metric": "cosine", "class_prior": SHARES},
            np.asarray,
            False,
        ),
        ("spectral", spectral, {"metric": "euclidean"}, np.asarray, False),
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
        if name in ("adanorm_l1", "learned", "spectral_sparse", "sgd"):
            yield f"compact_{name}", model.compact(), form(X), y


def pool(has_guesses):
    """Return a stored pool in mid-job, and what it must remember."""
    X, y = task(adanorm)
    guesses = [None, 0, *y[2:].tolist()] if has_guesses else None
    pool = LabelPool(X, guesses=guesses, estimator=spectral(), random_state=0)
    rows = pool.suggest(9)
    rows = pool.add(rows, y[rows]).confirm(rows[0]).suggest(20, find=1)
    rows = pool.add(rows, y[rows]).skip(pool.suggest(2)).audit(10)
    pool.add(rows, y[rows])
    remembered = {"y_": pool.y_, "accuracy": dict(pool.accuracy()), "text": repr(pool)}
    report = pool.report()
    remembered |= {
        "remaining": dict(pool.remaining(1)),
        "report": pickle.dumps(report, protocol=4),
        "probabilities": report.estimator.predict_proba(X),
        "threshold": report.threshold(0.7),
        "guesses": guesses,
        "applied": dict(report.apply(X, guesses, 0.7)),
    }
    return {"pool": pickle.dumps(pool, protocol=4), "X": X, "y": y, **remembered}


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
    for name in "labeling", "guesses":
        case = pool(has_guesses=name == "guesses")
        (folder / f"{name}.pool").write_bytes(pickle.dumps(case, protocol=4))
