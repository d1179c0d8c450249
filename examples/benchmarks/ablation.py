"""What each heuristic of the default solver is worth: the losses without it."""

from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy.stats import sem
from sklearn.metrics import log_loss

from skadanorm import BudgetedS3VMClassifier
from skadanorm._s3vm import spectral
from skadanorm._s3vm.gp import predictive, self_training
from skadanorm._s3vm.gp.basis import Basis
from skadanorm._s3vm.gp.posterior import Posterior
from skadanorm._s3vm.sketch.summary import Sketch
from skadanorm._s3vm.svm import machine
from skadanorm.model_selection import mask_labels

SETS = [
    *("ssl_digit1", "ssl_usps", "ssl_bci", "ssl_g241c", "ssl_coil", "ssl_text"),
    *("optdigits", "pendigits", "segment", "spambase", "reuters_r8", "mnist"),
]
EMBEDDINGS = ["emb_agnews", "emb_sms_spam", "emb_snippets", "emb_trec"]
EMBEDDINGS += ["emb_tweet_emotion"]
TABLES = ["tab_bank", "tab_cardiotocography", "tab_hpc_jobs", "tab_mlc_churn"]
TABLES += ["tab_thyroid", "tab_waveform"]
MANY = ["w8a", "cod_rna", "letter", "covtype_15k"]
# For each group: sets; labels a class or, below 1, their share of all rows; draws.
GROUPS = {
    "One label": (SETS, (1,), 4),
    "Few labels": (SETS, (5, 20), 2),
    "Embeddings": (EMBEDDINGS, (3, 10), 4),
    "Tables": (TABLES, (10, 40), 3),
    "Many labels": (MANY, (0.4,), 2),
}
BUDGET = 500
LEAST_LOSSES = 0.5, 0.01  # one nearly perfect draw must not rule the geometric mean


def without_kernel(position):
    """Leave a term of the basis out of the prior."""
    of = Posterior.of

    def without(basis, *args):
        posterior, gone = of(basis, *args), basis.terms[position : position + 1]
        return replace(posterior, terms=[t for t in posterior.terms if t not in gone])

    return patch.object(Posterior, "of", without)


def switch(owner, name, value):
    return partial(patch.object, owner, name, value)


def untrained(posterior, _):
    return posterior.at_anchors, posterior.at_labels


with_term = Posterior.with_term
SWITCHES = {
    "Linear kernel, even": partial(without_kernel, 1),
    "Linear kernel, mild": partial(without_kernel, 2),
    "Linear kernel, steep": partial(without_kernel, 3),
    "Graph kernel": partial(without_kernel, 4),
    "Graph of angles": partial(without_kernel, 5),
    "Kernel of separate clusters": switch(predictive, "GAP_LABELS", 0),
    "Discriminant graph": switch(
        Posterior, "with_term", lambda p, t: p if t.odds == 1 else with_term(p, t)
    ),
    "Self-training": switch(self_training, "self_train", untrained),
    "Class shares in self-training": switch(self_training, "LARGEST_OFFSET", 0),
    "Their check by the cut": switch(self_training, "TOLERATED_CUT", np.inf),
    "Shrinking": switch(predictive, "USUAL_VARIANCE", 1e9),
    "Slope from the cut": switch(
        predictive, "_first_slope", lambda p: 1 + np.log(len(p.labels.counts)) / 4
    ),
    "Width search": switch(spectral, "NARROWEST", 1),
    "Rounded hinge": switch(spectral, "ROUNDING", 0),
    "Cross-validating C": switch(machine, "C_MULTIPLIERS", (1,)),
}
# They act on many labels only, where the others have next to no say.
OF_MANY_LABELS = ["Rounded hinge", "Cross-validating C"]


def once(function):
    """Return the function, remembering its first result whatever it is asked later."""
    results = []

    def remembered(*args):
        if not results:
            results.append(function(*args))
        return results[0]

    return remembered


def changes_in_draw(X, y_few, X_test, y_test, names):
    """Return the log-ratios of error and log-loss that each switch gives."""
    losses = []
    with ExitStack() as stack:
        shared = (spectral, "sketch_rows"), (Sketch, "distinct"), (spectral, "_basis")
        for owner, name in *shared, (Basis, "learned_term"):
            stack.enter_context(patch.object(owner, name, once(getattr(owner, name))))
        for switched_off in nullcontext, *(SWITCHES[name] for name in names):
            model = BudgetedS3VMClassifier(budget_unlabeled=BUDGET, random_state=0)
            with switched_off():
                model.fit(X, y_few)
            probabilities, classes = model.predict_proba(X_test), model.classes_
            error = 100 * np.mean(classes[probabilities.argmax(axis=1)] != y_test)
            losses.append([error, log_loss(y_test, probabilities, labels=classes)])
    logs = np.log(np.maximum(losses, LEAST_LOSSES))
    return logs[1:] - logs[0]


def column(data, group):
    """Return each switch's mean changes over a group's draws, with standard errors."""
    sets, amounts, n_draws = GROUPS[group]
    has_many = min(amounts) < 1
    names = [name for name in SWITCHES if (name in OF_MANY_LABELS) == has_many]
    changes = []
    for name in data.some(sets):
        X, y, *test = data.split(name, 10_000 if has_many else 3000)
        for amount in data.some(amounts):
            count = amount if has_many else amount * len(np.unique(y))
            for seed in range(2 if data.quick else n_draws):
                y_few = mask_labels(y, count, random_state=seed)
                changes.append(changes_in_draw(X, y_few, *test, names))
    means, errors = 100 * np.mean(changes, axis=0), 100 * sem(changes)
    return {
        name: " / ".join(map("{:+z.1f} ± {:.1f}".format, mean, standard_error))
        for name, mean, standard_error in zip(names, means, errors, strict=True)
    }


def table(data):
    columns = {group: column(data, group) for group in GROUPS}
    for name in SWITCHES:
        cells = {group: cells.get(name, "") for group, cells in columns.items()}
        yield {"Switched off": name} | cells


def tables(data):
    return {"ablation": table(data)}
