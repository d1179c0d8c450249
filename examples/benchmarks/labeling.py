"""LabelPool beside random labels, scikit-activeml and cleanlab; and its waits."""

import tempfile
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from common import column_means, error, figure, fixed, seconds
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skadanorm import BudgetedS3VMClassifier
from skadanorm.labeling import LabelPool

SETS = ["emb_snippets", "emb_sms_spam", "mnist", "pendigits", "spambase"]
TABLES = ["pendigits", "spambase"]
ROUNDS, DRAWS = 5, 2


class Task:
    """One set, as our estimator and as the peers want it."""

    def __init__(self, data, name):
        self.X, self.y, self.X_test, self.y_test = data.split(name, 4000, raw=True)
        self.is_table, self.n_classes = name in TABLES, int(self.y.max()) + 1
        if self.is_table:
            scale = StandardScaler().fit(self.X).transform
            self.Z, self.Z_test = scale(self.X), scale(self.X_test)
        else:
            length = np.linalg.norm(self.X, axis=1).mean()
            self.Z, self.Z_test = self.X / length, self.X_test / length

    def ours(self, seed):
        return BudgetedS3VMClassifier(random_state=seed)

    def logistic(self):
        return LogisticRegression(C=1 if self.is_table else 30, max_iter=300)

    def peer_error(self, model, rows):
        return error(model.fit(self.Z[rows], self.y[rows]), self.Z_test, self.y_test)


def activeml_errors(task, batch, seed):
    """Logistic regression after a strategy's rounds; TypiClust plays the first."""
    from skactiveml import pool
    from skactiveml.classifier import SklearnClassifier

    common = {"missing_label": -1, "random_state": seed}
    model = SklearnClassifier(task.logistic(), classes=np.unique(task.y), **common)
    start = np.full(len(task.y), -1)
    rows = pool.TypiClust(**common).query(task.Z, start, batch_size=batch)
    start[rows] = task.y[rows]
    strategies = {
        "Margin": pool.UncertaintySampling(method="margin_sampling", **common),
        "Falcun": pool.Falcun(**common),
        "DropQuery": pool.DropQuery(**common),
        "Clue": pool.Clue(**common),
    }
    errors = {}
    for name, strategy in strategies.items():
        known = start.copy()
        for _ in range(ROUNDS - 1):
            with warnings.catch_warnings(action="ignore"):  # of classes not yet seen
                rows = strategy.query(task.Z, known, model, batch_size=batch)
            known[rows] = task.y[rows]
        errors[name] = task.peer_error(task.logistic(), known >= 0)
    return errors


def labels_for_svc(task, target, count):
    """The fewest random labels, in steps of a quarter, that give SVC this error."""
    orders = [np.random.default_rng(s).permutation(len(task.y)) for s in range(DRAWS)]
    while True:
        errors = [task.peer_error(SVC(C=10), order[:count]) for order in orders]
        if np.mean(errors) <= target:
            return f"{count:,}"
        if count == len(task.y):
            return f"over {count:,}"
        count = min(round(1.25 * count), len(task.y))


def choosing(data):
    for name in data.some(SETS):
        task, draws = Task(data, name), []
        batch, test = max(10, 2 * task.n_classes), (task.X_test, task.y_test)
        for seed in data.some(range(DRAWS)):
            pool = LabelPool(task.X, estimator=task.ours(seed))
            for _ in range(ROUNDS):
                rows = pool.suggest(batch)
                pool.add(rows, task.y[rows])
            order = np.random.default_rng(seed).permutation(len(task.y))
            few = np.where(order < ROUNDS * batch, task.y, -1)
            errors = {
                "LabelPool": error(pool.estimator_, *test),
                "S3VM, random labels": error(task.ours(seed).fit(task.X, few), *test),
            }
            if find_spec("skactiveml"):
                errors |= activeml_errors(task, batch, seed)
            draws.append(errors)
        means = column_means(draws)
        needed = labels_for_svc(task, means["LabelPool"], ROUNDS * batch)
        row = {"Set": name, "Labels": ROUNDS * batch, **fixed(means)}
        yield row | {"Random labels for SVC to match": needed}


def cleanlab_quality(task, rows, labels, seed):
    from cleanlab.rank import get_label_quality_scores

    folds = KFold(10, shuffle=True, random_state=seed)
    chances = cross_val_predict(
        task.logistic(), task.Z[rows], labels, cv=folds, method="predict_proba"
    )
    return get_label_quality_scores(np.unique(labels, return_inverse=True)[1], chances)


def wrong_labels(data):
    for name in data.some(SETS):
        task, precisions, errors = Task(data, name), [], []
        pool, test = (
            LabelPool(task.X, estimator=task.ours(0)),
            (task.X_test, task.y_test),
        )
        for seed in data.some(range(DRAWS)):
            rng = np.random.default_rng(seed)
            rows = np.sort(rng.choice(len(task.y), 100, replace=False))
            is_wrong = rng.permutation(100) < 10
            shifts = is_wrong * rng.integers(1, task.n_classes, 100)
            labels = (task.y[rows] + shifts) % task.n_classes
            qualities = {"suspects": np.argsort(pool.add(rows, labels).suspects())}
            if find_spec("cleanlab"):
                qualities["cleanlab"] = cleanlab_quality(task, rows, labels, seed)
            precisions.append(
                {
                    f"Average precision, {key}": average_precision_score(
                        is_wrong, -value
                    )
                    for key, value in qualities.items()
                }
            )
            noisy = error(pool.estimator_, *test)
            clean = error(pool.add(rows, task.y[rows]).estimator_, *test)
            errors.append({"Error": noisy, "Error once corrected": clean})
            pool.add(rows, [None] * 100)
        row = {"Set": name, **fixed(column_means(precisions), 2)}
        yield row | fixed(column_means(errors))


def waits(data):
    """Ten overlapping clusters in 384 dimensions, read from a memory map."""
    n_rows, rng = data.rows(1_000_000), np.random.default_rng(0)
    centers = 0.3 * rng.standard_normal((10, 384), np.float32)
    y = rng.integers(10, size=n_rows)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "X"
        with path.open("wb") as file:
            for block in np.array_split(y, 100):
                noise = rng.standard_normal((len(block), 384), np.float32)
                (centers[block] + noise).tofile(file)
        X, pools = np.memmap(path, np.float32, "r", shape=(n_rows, 384)), []
        making = seconds(lambda: pools.append(LabelPool(X, random_state=0)))
        pool = pools.pop()
        for count in (100, 1000):
            rows = pool.suggest(count - (pool.y_ >= 0).sum())
            pool.add(rows, y[rows])
            times = {
                "Making the pool (s)": making,
                "suggest(20) (s)": seconds(pool.suggest, 20),
                "The model (s)": seconds(getattr, pool, "estimator_"),
                "suspects (s)": seconds(pool.suspects),
            }
            row = {"Rows": f"{n_rows:,}", "Labels": f"{count:,}"}
            yield row | {key: figure(value, 2) for key, value in times.items()}


def tables(data):
    return {"labeling": choosing(data), "wrong_labels": wrong_labels(data)}


def speed_tables(data):
    return {"labeling_speed": waits(data)}
