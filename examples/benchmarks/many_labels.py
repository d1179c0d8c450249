"""A fifth of the rows labeled, so that the labeled budget binds."""

from common import error, feed, figure, megabytes, seconds
from sklearn.svm import SVC

from skadanorm import BudgetedS3VMClassifier
from skadanorm.model_selection import mask_labels

SETS = ["phishing", "a9a", "w8a", "cod_rna", "letter", "shuttle", "covtype_15k"]


def table(data):
    for name in data.some(SETS):
        X, y, *test = data.split(name, 60_000)
        y_few = mask_labels(y, 0.2, random_state=0)
        labeled = y_few >= 0

        ours = BudgetedS3VMClassifier(random_state=0)
        fit_times = {ours: seconds(ours.fit, X, y_few)}
        candidates = [SVC(C=1), SVC(C=10)]
        for svc in candidates:
            fit_times[svc] = seconds(svc.fit, X[labeled], y[labeled])
        errors = {model: error(model, *test) for model in fit_times}
        pair = ours, min(candidates, key=errors.get)
        stream = feed(BudgetedS3VMClassifier(random_state=0), X, y_few, 256)

        columns = {
            "Error (%)": [f"{errors[model]:.2f}" for model in pair],
            "Fit (s)": [figure(fit_times[model], 2) for model in pair],
            "Predict (s)": [figure(seconds(m.predict, test[0]), 2) for m in pair],
            "Size (MB)": [figure(megabytes(model), 2) for model in pair],
        }
        yield {
            "Set": name,
            "Labels": f"{labeled.sum():,}",
            **{f"{key}, S3VM / SVC": " / ".join(both) for key, both in columns.items()},
            "Error (%), S3VM as a stream": f"{error(stream, *test):.2f}",
        }


def tables(data):
    return {"many_labels": table(data)}
