"""What each heuristic of the default solver is worth: the losses without it."""

from contextlib import ExitStack, nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np
from common import error
from sklearn.metrics import log_loss

from skadanorm import BudgetedS3VMClassifier
from skadanorm._s3vm.gp import predictive, second_look, self_training
from skadanorm._s3vm.gp.basis import Basis
from skadanorm._s3vm.gp.propagation import Hyperprior
from skadanorm._s3vm.spectral import adapter, cross_validation
from skadanorm.model_selection import mask_labels

SETS = [
    *("ssl_digit1", "ssl_usps", "ssl_bci", "ssl_g241c", "ssl_coil", "ssl_text"),
    *("optdigits", "pendigits", "segment", "spambase", "reuters_r8", "mnist"),
]
# For each group: sets; labels a class or, below 1, their share of all rows; draws.
GROUPS = {
    "One label": (SETS, (1,), 2),
    "Few labels": (SETS, (5, 30), 1),
    "Embeddings": (
        [
            *("emb_agnews", "emb_sms_spam", "emb_snippets", "emb_trec"),
            *("emb_tweet_emotion", "emb_banking77"),
        ],
        (3, 8),
        1,
    ),
    "Many labels": (["w8a", "cod_rna", "letter", "covtype_15k"], (0.4,), 1),
}
BUDGET = 500
LEAST_ERROR = 0.5  # percent: one nearly perfect task must not rule the geometric mean
KERNELS = [  # in the order of the basis
    *("RBF", "linear, even", "linear, mild", "linear, steep"),
    *("graph, smooth", "graph, gap", "graph by angle"),
]


def without_kernel(name):
    constrain, is_kept = Hyperprior.constrain, np.array(KERNELS) != name

    def without(hyperprior, variances, flip_rate):
        variances = variances.copy()
        variances[: len(KERNELS)] *= is_kept
        return constrain(hyperprior, variances, flip_rate)

    return patch.object(Hyperprior, "constrain", without)


def untrained(posterior, _):
    return posterior.at_anchors, posterior.at_labels


SWITCHES = {
    **{f"Kernel: {name}": partial(without_kernel, name) for name in KERNELS},
    "The second look": lambda: patch.object(predictive, "look_again", lambda p: p),
    "Its favour for gaps": lambda: patch.object(second_look, "CLEAR_GAP", np.inf),
    "Self-training": lambda: patch.object(predictive, "self_train", untrained),
    "Its nudges": lambda: patch.object(self_training, "NUDGE_LIMITS", (0.0,)),
    "Its weaker nudges": lambda: patch.object(self_training, "NUDGE_LIMITS", (3.0,)),
    "Shrinking": lambda: patch.object(predictive, "TOLERANCE", 1e9),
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
        for owner, name in (adapter, "sketch_rows"), (Basis, "of"), (Basis, "place"):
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
