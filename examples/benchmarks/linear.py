"""Error and log-loss of AdaNormLogisticClassifier beside other linear classifiers."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp
from common import (
    TERM_COUNTS,
    error,
    feed,
    figure,
    fixed,
    ignore_iteration_limits,
    seconds,
)
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from vowpal import VowpalWabbit

from skadanorm import AdaNormLogisticClassifier

SETS = [
    *("segment", "a9a", "australian", "cod_rna", "covtype_15k", "letter", "mushrooms"),
    *("optdigits", "pendigits", "phishing", "shuttle", "spambase", "splice"),
    *("svmguide1", "svmguide3", "w8a", "weather"),
]
TABLES = [
    *("tab_abalone", "tab_bank", "tab_cardiotocography", "tab_gas_sensor", "segment"),
    *("tab_hpc_jobs", "tab_telco_churn", "tab_thyroid", "tab_waveform", "spambase"),
]
TUNED = "Logistic regression, best C"

adanorm = partial(AdaNormLogisticClassifier, random_state=0)
sgd = partial(SGDClassifier, loss="log_loss", random_state=0)


def measure(data, name):
    """Return each model's test error, and its log-loss if it has probabilities."""
    ignore_iteration_limits()
    raw, y, raw_test, y_test = data.split(name, 20_000, raw=True)
    if sp.issparse(raw):
        raw, raw_test = raw.toarray(), raw_test.toarray()
    scaler = StandardScaler().fit(raw)
    X, X_test = scaler.transform(raw), scaler.transform(raw_test)
    errors, losses = {}, {}

    def record(title, rows, *models):
        errors[title] = min(error(model, rows, y_test) for model in models)
        if hasattr(models[0], "predict_proba"):
            losses[title] = min(
                log_loss(y_test, model.predict_proba(rows), labels=model.classes_)
                for model in models
            )

    grid = [LogisticRegression(C=C, max_iter=300) for C in (0.01, 0.1, 1, 10, 100)]
    record(TUNED, X_test, *(model.fit(X, y) for model in grid))
    record("Logistic regression", X_test, LogisticRegression().fit(X, y))
    record("SGDClassifier", X_test, sgd().fit(X, y))
    record("LinearSVC", X_test, LinearSVC(random_state=0).fit(X, y))
    record("Raw: AdaNorm", raw_test, adanorm().fit(raw, y))
    one_pass = feed(adanorm(), raw, y, 256)
    record("Raw, one pass: AdaNorm", raw_test, one_pass)
    if find_spec("vowpalwabbit"):
        record("Raw, one pass: Vowpal Wabbit", raw_test, VowpalWabbit().fit(raw, y))
    return errors, losses


def with_gaps(names, rows, decimals):
    for name, row in zip(names, rows, strict=True):
        yield {"Set": name, **fixed(row, decimals)}
    for title, summary in ("Mean", np.mean), ("Median", np.median), ("Worst", np.max):
        gaps = {key: summary([r[key] - r[TUNED] for r in rows]) for key in rows[0]}
        yield {"Set": f"{title} gap to best C", **fixed(gaps, decimals)}


def accuracy_tables(data):
    names = data.some(SETS)
    jobs = (delayed(measure)(data, name) for name in names)
    errors, losses = zip(*Parallel(n_jobs=-1, verbose=10)(jobs), strict=True)
    return {
        "linear_error": with_gaps(names, errors, 2),
        "linear_log_loss": with_gaps(names, losses, 3),
    }


def on_a_raw_table(data, name, n_rows):
    """Return the errors of the default, a tuned model and LinearSVC, and two losses."""
    raw, y, raw_test, y_test = data.split(name, 6000, raw=True)
    if sp.issparse(raw):
        raw, raw_test = raw.toarray(), raw_test.toarray()
    raw, y = raw[:n_rows], y[:n_rows]
    is_known = np.isin(y_test, y)
    raw_test, y_test = raw_test[is_known], y_test[is_known]
    X, X_test = map(StandardScaler().fit(raw).transform, (raw, raw_test))

    def loss(model, rows):
        return log_loss(y_test, model.predict_proba(rows), labels=model.classes_)

    grid = [LogisticRegression(C=C, max_iter=300) for C in np.logspace(-2, 3, 11)]
    tuned = min((model.fit(X, y) for model in grid), key=partial(loss, rows=X_test))
    own, peer = adanorm().fit(raw, y), LinearSVC(random_state=0).fit(raw, y)
    tests = (own, raw_test), (tuned, X_test), (peer, raw_test)
    return [error(*test, y_test) for test in tests] + [loss(*t) for t in tests[:2]]


def defaults(data):
    for n_rows in data.some([100, 500, 3000]):
        figures = [on_a_raw_table(data, name, n_rows) for name in data.some(TABLES)]
        own, tuned, peer, own_loss, tuned_loss = np.transpose(figures)
        errors = {
            "Error (%), AdaNorm": own.mean(),
            "Error (%), tuned": tuned.mean(),
            "Error (%), LinearSVC": peer.mean(),
            "Worst gap to tuned": (own - tuned).max(),
        }
        ratios = own_loss / tuned_loss
        losses = {"Log-loss / tuned, median": np.median(ratios), "Worst": ratios.max()}
        yield {"Rows": f"{n_rows:,}", **fixed(errors), **fixed(losses, 2)}


def default_tables(data):
    return {"linear_defaults": defaults(data)}


def text(data):
    for name in data.some(TERM_COUNTS):
        X, y, *test = data.split(name, 20_000)
        models = {
            "AdaNorm": adanorm(),
            "LinearSVC": LinearSVC(random_state=0),
            "SGDClassifier (hinge)": SGDClassifier(random_state=0),
        }
        times = {
            f"Fit (s), {title}": figure(seconds(model.fit, X, y, repeat=3), 2)
            for title, model in models.items()
        }
        errors = {f"Error (%), {k}": error(model, *test) for k, model in models.items()}
        yield {"Set": name, **fixed(errors, 2), **times}


def text_tables(data):
    return {"text": text(data)}
