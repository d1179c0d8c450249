"""
A raw table with 100 labels
===========================

From a pandas frame with categories, gaps and columns in wild units to a model and its
importances, beside a forest. The customers are generated: they leave when their bill is
high for their income, and more readily on a monthly contract.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skadanorm import BudgetedS3VMClassifier

rng, n_rows = np.random.default_rng(0), 4000
frame = pd.DataFrame(
    {
        "income": rng.lognormal(10.5, 0.6, n_rows),
        "bill": rng.lognormal(4, 0.5, n_rows),
        "age": rng.integers(18, 90, n_rows),
        "calls": rng.poisson(1.5, n_rows),
        "balance": 500 * rng.standard_t(2, n_rows),
        "contract": rng.choice(["monthly", "yearly"], n_rows),
        "region": rng.choice(["north", "south", "west"], n_rows, p=[0.6, 0.38, 0.02]),
    }
)
strain = np.log(frame["bill"] / frame["income"]) + 0.7 * (
    frame["contract"] == "monthly"
)
strain += rng.normal(0, 0.2, n_rows)
truth = pd.Series(np.where(strain > strain.quantile(0.7), "leaves", "stays"))
for column in "income", "age":
    frame[column] = frame[column].mask(rng.random(n_rows) < 0.1)

train, test = frame[:3000], frame[3000:]
labels = truth[:3000].where(train.index < 100)  # the rest is missing

# %%
# Only the categories need encoding. Numbers go in as they are, gaps included.


def with_encoder(model):
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    strings = ["contract", "region"]
    steps = [(c, one_hot if c in strings else "passthrough", [c]) for c in frame]
    return make_pipeline(ColumnTransformer(steps), model)


s3vm = with_encoder(BudgetedS3VMClassifier(random_state=0))
forest = with_encoder(ExtraTreesClassifier(random_state=0))
models = {
    "S3VM": s3vm.fit(train, labels),
    "ExtraTrees": forest.fit(train[:100], labels[:100]),
}
for name, model in models.items():
    print(f"{name}: {1 - model.score(test, truth[3000:]):.1%} error")

# %%
# The importances of a category's one-hot columns are added up.


def by_column(model):
    shares, places = model[-1].feature_importances_, model[0].output_indices_
    return {column: shares[places[column]].sum() for column in frame}


importances = pd.DataFrame({name: by_column(model) for name, model in models.items()})
importances.sort_values("S3VM").plot.barh(xlabel="Importance")
plt.tight_layout()
plt.show()
