"""
Text with few labels
====================

A handful of labeled documents holds only a small part of each topic's vocabulary.
Unlabeled documents show which other words go with those.

The documents here are **generated** from a small topic model, so that nothing is
downloaded. They form cleaner clusters than real text does, which favours
semi-supervised learning: :doc:`/results` has real corpora.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from skadanorm import BudgetedS3VMClassifier
from skadanorm.model_selection import LabeledOnlyClassifier, mask_labels

# %%
# Each topic ranks the same words in its own order, and uses them by Zipf's law. A
# document mixes its own topic with a little of the others and much common filler.
N_TOPICS, N_WORDS = 4, 2000
rng = np.random.default_rng(0)
words = np.array([f"word{i}" for i in range(N_WORDS)])
zipf = 1 / np.arange(10, N_WORDS + 10)
zipf /= zipf.sum()
topics = np.array([rng.permutation(zipf) for _ in range(N_TOPICS)])


def write_document(topic):
    shares = rng.dirichlet(0.3 + 5 * (np.arange(N_TOPICS) == topic))
    frequencies = 0.5 * zipf + 0.5 * shares @ topics
    return " ".join(rng.choice(words, size=rng.integers(40, 120), p=frequencies))


y = rng.integers(N_TOPICS, size=1600)
documents = [write_document(topic) for topic in y]
train, test, y, y_test = train_test_split(documents, y, random_state=0)

# %%
# The vectorizer sees every document, and its sparse output goes to the classifier as
# it is. Each curve is the mean of three draws of the labels.
s3vm = BudgetedS3VMClassifier(budget_unlabeled=400, random_state=0)
models = {
    "BudgetedS3VMClassifier": s3vm,
    "The same, labeled documents only": LabeledOnlyClassifier(s3vm),
    "LinearSVC": LabeledOnlyClassifier(LinearSVC(random_state=0)),
}
counts = [8, 20, 60, 200]

_, ax = plt.subplots(layout="constrained")
for (name, model), style in zip(models.items(), ["o-", "s--", "^:"], strict=True):
    pipeline = make_pipeline(TfidfVectorizer(sublinear_tf=True), model)
    errors = np.empty((len(counts), 3))
    for i, seed in np.ndindex(errors.shape):
        pipeline.fit(train, mask_labels(y, counts[i], random_state=seed))
        errors[i, seed] = 100 * (1 - pipeline.score(test, y_test))
    ax.plot(counts, errors.mean(axis=1), style, label=name)
    print(f"{name:34}", *(f"{error:5.1f}%" for error in errors.mean(axis=1)))
ax.set(xscale="log", xlabel=f"Labeled documents, of {len(train):,}")
ax.set(ylim=(0, None), ylabel="Test error (%)", title="Generated text on four topics")
ax.set_xticks(counts, labels=counts)
ax.minorticks_off()
ax.legend()
plt.show()
