"""The S3VM on raw tables and on embeddings, beside what users would pick instead."""

import numpy as np
import scipy.sparse as sp
from common import column_means, error, fixed
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from skadanorm import BudgetedS3VMClassifier
from skadanorm.model_selection import mask_labels

TABLES = [
    *("tab_abalone", "tab_bank", "tab_cardiotocography", "tab_gas_sensor"),
    *("tab_hpc_jobs", "tab_mlc_churn", "tab_telco_churn", "tab_thyroid"),
    *("spambase", "segment", "cod_rna", "splice"),
]
RARE = ["tab_bank", "tab_cardiotocography", "tab_mammography", "tab_thyroid"]
MANY_CLASSES = ["emb_banking77", "emb_clinc150", "emb_snippets", "emb_trec"]
EMBEDDINGS = ["emb_agnews", "emb_sms_spam", "emb_tweet_emotion", *MANY_CLASSES]
N_DRAWS = 2
LEAST_ERROR = 1.0  # percent: one nearly perfect task must not rule the geometric mean


def ours(**params):
    return BudgetedS3VMClassifier(random_state=0, **params)


def logistic():
    return LogisticRegression(C=30, max_iter=300)


def dense_split(data, name, most):
    X, y, X_test, y_test = data.split(name, most, raw=True)
    if sp.issparse(X):
        X, X_test = X.toarray(), X_test.toarray()
    return X, y, X_test, y_test


def draws(data, y, count):
    return [mask_labels(y, count, random_state=s) for s in data.some(range(N_DRAWS))]


def losses(model, X, y):
    probabilities = model.predict_proba(X) + 1e-3  # forests give zeros
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return error(model, X, y), log_loss(y, probabilities, labels=model.classes_)


def comparison(tasks, model, peers):
    """Yield error / log-loss for each task, then their ratios to the first peer's."""
    logs = []
    for name, X, y, test, masked in tasks:
        results = [
            [losses(model.fit(X, few), *test)]
            + [losses(m.fit(X[few >= 0], y[few >= 0]), *test) for m in peers.values()]
            for few in masked
        ]
        means = np.mean(results, axis=0)
        logs.append(np.log(np.maximum(means, [LEAST_ERROR, 0.03])))
        cells = (f"{mistakes:.1f} / {loss:.2f}" for mistakes, loss in means)
        columns = dict(zip(["S3VM", *peers], cells, strict=True))
        yield {"Set": name, "Labels": np.sum(masked[0] >= 0), **columns}
    ratios = np.exp(np.mean(logs, axis=0) - np.mean(logs, axis=0)[1])
    cells = (f"{mistakes:.2f} / {loss:.2f}" for mistakes, loss in ratios)
    columns = dict(zip(["S3VM", *peers], cells, strict=True))
    title = f"Relative to {next(iter(peers))} (geometric mean)"
    yield {"Set": title, "Labels": "", **columns}


def table_tasks(data):
    for name in data.some(TABLES):
        X, y, *test = dense_split(data, name, 4000)
        for count in data.some([30, 150, 750]):
            yield name, X, y, test, draws(data, y, count)


def embedding_tasks(data):
    for name in data.some(EMBEDDINGS):
        X, y, *test = dense_split(data, name, 6000)
        for per_class in data.some([2, 8]):
            yield name, X, y, test, draws(data, y, per_class * max(y.max() + 1, 4))


def rare_classes(data):
    for name in data.some(RARE):
        X, y, X_test, y_test = dense_split(data, name, 8000)
        y, y_test = ((v != np.bincount(y).argmax()).astype(int) for v in (y, y_test))
        results = []
        for seed, few in enumerate(draws(data, y, 300)):
            forest = RandomForestClassifier(random_state=0)
            ranked = {
                "Precision, S3VM": ours().fit(X, few),
                "Precision, forest": forest.fit(X[few >= 0], y[few >= 0]),
            }
            even, rng = np.full(len(y), -1), np.random.default_rng(seed)
            for label in 0, 1:
                even[rng.choice(np.flatnonzero(y == label), 15, replace=False)] = label
            priors = {"default": "labels", "estimated": "estimate"}
            priors["given"] = np.bincount(y) / len(y)
            result = {
                key: 100
                * average_precision_score(y_test, m.predict_proba(X_test)[:, 1])
                for key, m in ranked.items()
            }
            for key, prior in priors.items():
                model = ours(class_prior=prior).fit(X, even)
                result[f"Error, {key}"] = error(model, X_test, y_test)
            results.append(result | {"Rare class (%)": 100 * y_test.mean()})
        yield {"Set": name, **fixed(column_means(results))}


def novelty(data):
    for name in data.some(MANY_CLASSES):
        X, y, X_test, y_test = dense_split(data, name, 6000)
        known, few = y % 4 > 0, np.full(len(y), -1)
        few[known] = mask_labels(y[known], 5 * y.max(), random_state=0)
        peer = logistic().fit(X[few >= 0], y[few >= 0])
        scores = {
            "S3VM, not in the pool": ours().fit(X[known], few[known]).score_samples,
            "S3VM, in the pool": ours().fit(X, few).score_samples,
        }
        scores = {key: score(X_test) for key, score in scores.items()}
        scores["Nearest label"] = -cdist(X_test, X[few >= 0]).min(axis=1)
        scores["Logistic confidence"] = peer.predict_proba(X_test).max(axis=1)
        areas = {k: 100 * roc_auc_score(y_test % 4 > 0, v) for k, v in scores.items()}
        yield {"Set": name, **fixed(areas)}


def table_tables(data):
    peers = {
        "ExtraTrees": ExtraTreesClassifier(random_state=0),
        "Random forest": RandomForestClassifier(random_state=0),
        "S3VM, labels only": ours(),
    }
    return {
        "tables": comparison(table_tasks(data), ours(), peers),
        "rare_classes": rare_classes(data),
    }


def embedding_tables(data):
    peers = {"LogisticRegression": logistic()}
    return {
        "embeddings": comparison(embedding_tasks(data), ours(), peers),
        "novelty": novelty(data),
    }
