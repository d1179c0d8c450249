"""What each heuristic of the default solver is worth: the error without it."""

from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from common import error
from sklearn.metrics import log_loss

from skadanorm import BudgetedS3VMClassifier
from skadanorm._s3vm.spectral import (
    adapter,
    cross_validation,
    opinion,
    posterior,
    self_training,
    solver,
)
from skadanorm._s3vm.spectral.basis import Basis
from skadanorm.model_selection import mask_labels

# For each group: sets; labels a class or, below 1, their share of all rows; draws.
GROUPS = {
    "Few labels": (
        [
            *("ssl_digit1", "ssl_usps", "ssl_bci", "ssl_g241c", "ssl_coil", "ssl_text"),
            *("optdigits", "pendigits", "segment", "spambase", "reuters_r8", "mnist"),
        ],
        (5, 30),
        2,
    ),
    "Embeddings": (
        [
            *("emb_agnews", "emb_sms_spam", "emb_snippets", "emb_trec"),
            *("emb_tweet_emotion", "emb_banking77"),
        ],
        (3, 8),
        3,
    ),
    "Many labels": (["w8a", "cod_rna", "letter", "covtype_15k"], (0.4,), 1),
}
BUDGET = 500
LEAST_ERROR = 0.5  # percent: one nearly perfect task must not rule the geometric mean
KERNELS = [
    *("RBF, wide", "RBF, medium", "RBF, narrow"),
    *("linear, even", "linear, mild", "linear, steep"),
    *("graph, rough", "graph, smooth", "graph, band", "graph, gap"),
    *("angle graph", "whitened graph"),
]


def without_kernel(name):
    if name == "whitened graph":
        return patch.object(posterior, "whitened_kernels", lambda *_: [])
    place = Basis.place

    def place_others(basis, points):
        nodes = place(basis, points)
        kept = [k for k in nodes.kernels if not k.name.startswith(name)]
        return replace(nodes, kernels=kept)

    return patch.object(Basis, "place", place_others)


def as_they_are(posterior, *_):
    return posterior.scores[: -len(posterior.targets)]


def all_certain(posterior):
    return np.ones(len(posterior.diagonal)), np.ones(len(posterior.targets))


SWITCHES = {
    **{f"Kernel: {name}": partial(without_kernel, name) for name in KERNELS},
    "Favouring gaps": lambda: patch.object(posterior, "CLEAR_GAP", np.inf),
    "Self-training": lambda: patch.object(opinion, "self_train", as_they_are),
    "Its nudges": lambda: patch.object(self_training, "NUDGE_LIMITS", (0.0,)),
    "Its weaker nudges": lambda: patch.object(self_training, "NUDGE_LIMITS", (3.0,)),
    "Doubt beyond the labels": lambda: patch.object(
        opinion, "certainties", all_certain
    ),
    "Dropping unhelpful rows": lambda: patch.object(opinion, "helps", lambda *_: True),
    "Cross-validating C": lambda: patch.object(
        cross_validation, "C_MULTIPLIERS", np.ones(1)
    ),
}


def once(function):
    """Return the function, remembering its first result whatever it is asked later."""
    results = []

    def remembered(*args):
        if not results:
            results.append(function(*args))
        return results[0]

    return remembered


def losses_of_draw(X, y_few, X_test, y_test, switches):
    """Return the error and log-loss with each switch, on one sketch and basis."""
    losses = {}
    with ExitStack() as stack:
        shared = (adapter, "sketch_rows"), (Basis, "of"), (solver.Supervised, "of")
        for owner, name in *shared, (Basis, "place"):
            stack.enter_context(patch.object(owner, name, once(getattr(owner, name))))
        for name, switch in switches.items():
            model = BudgetedS3VMClassifier(budget_unlabeled=BUDGET, random_state=0)
            with switch():
                model.fit(X, y_few)
            losses[name] = (
                error(model, X_test, y_test),
                log_loss(y_test, model.predict_proba(X_test), labels=model.classes_),
            )
    return losses


def mean_losses(data, group, switches):
    """Return the geometric means over a group's tasks, for each switch."""
    names, amounts, n_draws = GROUPS[group]
    tasks = []
    for name in data.some(names):
        X, y, *test = data.split(name, 4000 if min(amounts) >= 1 else 10_000)
        for amount in data.some(amounts):
            count = amount if amount < 1 else amount * len(np.unique(y))
            seeds = data.some(range(n_draws))
            draws = [mask_labels(y, count, random_state=seed) for seed in seeds]
            losses = [losses_of_draw(X, y_few, *test, switches) for y_few in draws]
            tasks.append(np.mean([list(draw.values()) for draw in losses], axis=0))
    logs = np.log(np.maximum(tasks, [LEAST_ERROR, 0.01])).mean(axis=0)
    return dict(zip(switches, np.exp(logs), strict=True))


def table(data, switches=SWITCHES):
    everything = {"nothing": nullcontext} | switches
    means = {group: mean_losses(data, group, everything) for group in GROUPS}
    for name in switches:
        yield {"Switched off": name} | {
            group: " / ".join(
                f"{100 * r - 100:+z.1f}" for r in by[name] / by["nothing"]
            )
            for group, by in means.items()
        }


def tables(data):
    return {"ablation": table(data)}
