"""
Learn from a stream of raw texts
================================

``HashingVectorizer`` needs no vocabulary, so it can turn each batch of texts into rows
as it comes. It cannot know which words are rare; the model finds that out along the
way. Each batch is predicted before it is learned, and a new topic turns up half way.
"""

import pickle

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from skadanorm import AdaNormLogisticClassifier

TOPICS = {
    "billing": "invoice refund charge card payment receipt price tax coupon balance",
    "login": "password account locked reset email code token username verify expired",
    "shipping": "parcel courier tracking delivery late address box customs depot lost",
    "app": "crash update screen freeze android install button battery version slow",
}
COMMON = "i the my a to is not and please it help you with have can this why still"
rng = np.random.default_rng(0)


def tickets(n_batches, topics):
    """Stand in for a queue of support tickets: yield 32 texts and their topics."""
    everything = " ".join(TOPICS.values()).split()
    for _ in range(n_batches):
        labels = rng.choice(topics, 32)
        texts = []
        for label in labels:
            words = [
                *rng.choice(COMMON.split(), 10),
                *rng.choice(TOPICS[label].split(), 3),
                *rng.choice(everything, 2),
                f"order{rng.integers(10**6)}",
            ]
            texts.append(" ".join(rng.permutation(words)))
        yield texts, labels


vectorizer = HashingVectorizer(n_features=2**20, alternate_sign=False)
model = AdaNormLogisticClassifier()
print("texts  topics  accuracy on the last 10 batches")
hits = []
for topics in (["billing", "login", "shipping"], list(TOPICS)):
    for texts, labels in tickets(40, topics):
        X = vectorizer.transform(texts)
        hits.append(model.score(X, labels) if hits else 0)
        model.partial_fit(X, labels, classes=topics)
        if len(hits) % 10 == 0:
            print(f"{32 * len(hits):5}  {len(topics):6}  {np.mean(hits[-10:]):.1%}")

# %%
# The pickle holds the columns that occurred. ``compact()`` drops what training needs.
dense = 8 * len(model.classes_) * model.n_features_in_
print(f"a dense coef_:  {dense / 1e3:8,.0f} kB")
print(f"the pickle:     {len(pickle.dumps(model)) / 1e3:8,.0f} kB")
print(f"after compact(): {len(pickle.dumps(model.compact())) / 1e3:7,.0f} kB")
print(model.predict(vectorizer.transform(["the update makes my screen freeze"])))
