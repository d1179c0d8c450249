"""Whether the probabilities from 100 labels hold, beside those of a peer."""

import numpy as np
from beside_peers import dense_split, logistic, losses
from sklearn.ensemble import RandomForestClassifier
from trust import BATCH, is_table, new_pool

from skadanorm import BudgetedS3VMClassifier
from skadanorm.model_selection import mask_labels

SETS = [
    *("tab_telco_churn", "tab_bank", "tab_abalone", "tab_mlc_churn", "spambase"),
    *("emb_agnews", "emb_sms_spam", "emb_snippets", "emb_tweet_emotion"),
]
N_LABELS, N_DRAWS = 100, 3


def judge(model, X, y):
    """Return the overconfidence, the error of the surest quarter, and the log-loss."""
    sure, is_right = model.predict_proba(X).max(axis=1), model.predict(X) == y
    surest = np.argsort(-sure, kind="stable")[: len(y) // 4]
    percents = sure.mean() - is_right.mean(), 1 - is_right[surest].mean()
    return *(100 * np.array(percents)), losses(model, X, y)[1]


def models(name, X, y, seed):
    pool = new_pool(name, X, seed)
    for _ in range(N_LABELS // BATCH):
        rows = pool.suggest(BATCH)
        pool.add(rows, y[rows])
    y_few = mask_labels(y, N_LABELS, random_state=seed)
    fitted = BudgetedS3VMClassifier(random_state=seed)
    peer = RandomForestClassifier(random_state=0) if is_table(name) else logistic()
    peer.fit(X[y_few >= 0], y[y_few >= 0])
    return pool.estimator_, fitted.fit(X, y_few), peer


def table(data):
    titles = "Pool, suggested labels", "fit, random labels", "Peer, random labels"
    for name in data.some(SETS):
        X, y, *test = dense_split(data, name, 4000)
        draws = [
            [judge(model, *test) for model in models(name, X, y, seed)]
            for seed in data.some(range(N_DRAWS))
        ]
        yield {"Set": name} | {
            title: "{:+z.1f} / {:.1f} / {:.2f}".format(*figures)
            for title, figures in zip(titles, np.mean(draws, axis=0), strict=True)
        }


def tables(data):
    return {"calibration": table(data)}
