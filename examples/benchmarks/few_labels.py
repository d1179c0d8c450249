"""Error on the unlabeled rows when labels are few, with no tuning on any side."""

from importlib.util import find_spec

import numpy as np
from common import column_means, error, fixed, ignore_iteration_limits, prepare
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC, LinearSVC

from skadanorm import BudgetedS3VMClassifier
from skadanorm.model_selection import mask_labels

BOOK_SETS = ["ssl_digit1", "ssl_usps", "ssl_coil", "ssl_bci", "ssl_g241c", "ssl_text"]
OTHER_SETS = [
    *("pendigits", "optdigits", "mnist", "letter", "segment", "reuters_r8"),
    *("spambase", "svmguide1", "phishing", "splice"),
    *("cod_rna", "covtype_15k", "a9a", "weather"),
]
N_DRAWS = 4
N_NEIGHBORS = 10
BASELINE = "SVC (C=10)"
LEAST_ERROR = 0.5  # percent: one nearly perfect task must not rule the geometric mean


def book_tasks(data):
    for name in data.some(BOOK_SETS):
        X, y = data.load(name)
        for count in 10, 100:
            with data.open(name) as file:
                splits = data.some(file[f"labeled{count}"])
            rows = np.arange(len(y))
            yield name, X, y, [np.where(np.isin(rows, kept), y, -1) for kept in splits]


def other_tasks(data):
    for name in data.some(OTHER_SETS):
        X, y = data.sample(name, 4000)
        X = prepare(name, X)
        for per_class in 5, 50:
            count, seeds = per_class * len(np.unique(y)), data.some(range(N_DRAWS))
            yield name, X, y, [mask_labels(y, count, random_state=s) for s in seeds]


def poisson_learning(X, y_few):
    import graphlearning

    distances, indices = (
        NearestNeighbors(n_neighbors=N_NEIGHBORS + 1).fit(X).kneighbors(X)
    )
    # It divides by the last neighbour's distance, which duplicate rows make zero.
    knn_data = indices, np.maximum(distances, 1e-12)
    graph = graphlearning.weightmatrix.knn(None, N_NEIGHBORS, knn_data=knn_data)
    labeled = np.flatnonzero(y_few >= 0)
    # Its default, conjugate gradients, has no solution on a graph in several pieces.
    model = graphlearning.ssl.poisson(graph, solver="gradient_descent")
    classes, codes = np.unique(y_few[labeled], return_inverse=True)
    return classes[model.fit_predict(labeled, codes)]


def errors_of_draw(X, y, y_few):
    ignore_iteration_limits()
    hidden = y_few < 0

    def on_all_rows(model):
        return error(model.fit(X, y_few), X[hidden], y[hidden])

    def on_labels(model):
        return error(model.fit(X[~hidden], y[~hidden]), X[hidden], y[hidden])

    def of_guesses(labels):
        return 100 * np.mean(labels[hidden] != y[hidden])

    sgd = BudgetedS3VMClassifier(
        solver="sgd", budget_labeled=100, budget_unlabeled=100, random_state=0
    )
    spreading = LabelSpreading("knn", n_neighbors=N_NEIGHBORS, alpha=0.9, max_iter=100)
    errors = {
        "S3VM": on_all_rows(BudgetedS3VMClassifier(random_state=0)),
        "S3VM, labels only": on_labels(BudgetedS3VMClassifier(random_state=0)),
        "S3VM, sgd, budgets 100 + 100": on_all_rows(sgd),
        BASELINE: on_labels(SVC(C=10)),
        "LinearSVC": on_labels(LinearSVC(random_state=0)),
        "Logistic regression": on_labels(LogisticRegression()),
        "Label spreading": of_guesses(spreading.fit(X, y_few).transduction_),
        "Self-training": on_all_rows(SelfTrainingClassifier(LogisticRegression())),
    }
    if find_spec("graphlearning"):
        errors["Poisson learning"] = of_guesses(poisson_learning(X, y_few))
    return errors


def table(tasks):
    log_ratios = []
    for name, X, y, draws in tasks:
        jobs = (delayed(errors_of_draw)(X, y, y_few) for y_few in draws)
        errors = column_means(Parallel(n_jobs=-1)(jobs))
        logs = {key: np.log(max(value, LEAST_ERROR)) for key, value in errors.items()}
        log_ratios.append({key: log - logs[BASELINE] for key, log in logs.items()})
        yield {"Set": name, "Labels": np.sum(draws[0] >= 0), **fixed(errors)}
    ratios = {key: np.exp(mean) for key, mean in column_means(log_ratios).items()}
    yield {"Set": "Relative to SVC (geometric mean)", "Labels": "", **fixed(ratios, 2)}


def tables(data):
    return {
        "few_labels_book": table(book_tasks(data)),
        "few_labels_other": table(other_tasks(data)),
    }
