"""The transformers of a Pipeline, which turn a pool's raw rows into numbers once."""

import copy
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags


@dataclass(frozen=True)
class Encoder:
    """Fitted transformers. Without a Pipeline there are none, and no `last_name`."""

    steps: list[tuple[str, Any]]
    last_name: str | None  # that of the classifier's step
    options: dict[str, Any] = field(default_factory=dict)  # the Pipeline's others

    @classmethod
    def fitted(cls, estimator: Any, X: Any) -> tuple["Encoder", Any]:
        """Return clones of the estimator's transformers, and what they make of X."""
        if not isinstance(estimator, Pipeline):
            return cls([], None), X
        steps = clone(estimator.steps[:-1], safe=False)
        for name, step in steps:
            X = _fit_transform(name, step, X)
        options = estimator.get_params(deep=False)
        del options["steps"]
        return cls(steps, estimator.steps[-1][0], options), X

    def transform(self, X: Any) -> Any:
        """Return the numbers of more raw rows."""
        for _, step in self.steps:
            X = X if step is None or isinstance(step, str) else step.transform(X)
        return X

    def before(self, classifier: Any) -> Any:
        """Return a model that predicts from raw rows."""
        if self.last_name is None:
            return classifier
        steps = [*_detached(self.steps), (self.last_name, classifier)]
        return Pipeline(steps, **self.options)


def _fit_transform(name: str, step: Any, X: Any) -> Any:
    # Tags alone would also refuse steps that hold a frozen model, or an imputer's.
    try:
        return Pipeline([(name, step)]).fit_transform(X)
    except Exception as error:
        parts = [part for part in (step, *step.get_params().values()) if _needs_y(part)]
        if parts or "requires y" in str(error):  # feature selectors lack the tag
            raise ValueError(
                f"{type([*parts, step][0]).__name__}, in the pipeline's step {name!r}, "
                "needs labels. A pool fits its transformers once, on all rows and "
                "without labels, so use one that needs none."
            ) from error
        error.add_note(
            f"This came from the pipeline's step {name!r} ({type(step).__name__}), "
            "which a pool fits on all rows and without labels."
        )
        raise


def _needs_y(part: Any) -> bool:
    return isinstance(part, BaseEstimator) and get_tags(part).target_tags.required


def _detached(steps: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Return copies that can be fitted again without changing the originals.

    They are shallow, since a step may hold a large model.
    """
    copies = [(name, copy.copy(step)) for name, step in steps]
    for _, step in copies:  # these two fit their parts in place
        if isinstance(step, Pipeline):
            step.steps = _detached(step.steps)
        elif isinstance(step, FeatureUnion):
            step.transformer_list = _detached(step.transformer_list)
    return copies
