"""A classifier's graph: rows to scores, and those to a label and probabilities."""

from types import ModuleType
from typing import Any

import numpy as np
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import DoubleTensorType, StringTensorType

from skadanorm._adanorm.classifier import AdaNormLogisticClassifier
from skadanorm._onnx import adanorm, outputs, s3vm
from skadanorm._onnx.graph import Graph
from skadanorm._s3vm.classifier import BudgetedS3VMClassifier
from skadanorm.labeling import RenamedClassifier
from skadanorm.model_selection import LabeledOnlyClassifier

# Each has the functions `scores` and `probabilities`.
FAMILIES: dict[type, ModuleType] = {
    AdaNormLogisticClassifier: adanorm,
    BudgetedS3VMClassifier: s3vm,
}


def register_converters() -> None:
    """Add the classifiers to skl2onnx's registry."""
    for kind in (*FAMILIES, LabeledOnlyClassifier, RenamedClassifier):
        update_registered_converter(
            kind,
            outputs.alias(kind),
            outputs.set_shapes,
            _convert,
            parser=outputs.parse,
            options=outputs.OPTIONS,
        )


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, (label, numbers) = operator.raw_operator, operator.outputs[:2]
    g, classes, estimator = Graph(scope, container), outputs.labels(scope, model), model
    if isinstance(model, LabeledOnlyClassifier):
        estimator = model._fitted()
    elif isinstance(model, RenamedClassifier):
        estimator = model.estimator
    if type(estimator) not in FAMILIES:
        raise ValueError(
            f"{type(model).__name__} is exported only around skadanorm's estimators. "
            "Export the estimator inside it."
        )
    family = FAMILIES[type(estimator)]
    scores = family.scores(g, estimator, _rows(g, operator.inputs, estimator))
    codes = g("ArgMax", scores, axis=1, keepdims=0)
    dtype = np.float64 if isinstance(numbers.type, DoubleTensorType) else np.float32
    # A pipeline asks for scores through the scope only, a stack through the container.
    if any(
        holder.get_options(model, {"raw_scores": False})["raw_scores"]
        for holder in (scope, container)
    ):
        if isinstance(model, RenamedClassifier):
            raise ValueError("A RenamedClassifier has no raw_scores.")
        result = g.cast(scores, dtype)
    else:
        result = family.probabilities(g, estimator, scores)
        if isinstance(model, RenamedClassifier):
            codes, result = _renamed(g, model, codes, result)
        result = _agreeing_with(g, codes, g.cast(result, dtype), len(classes), dtype)
    g("Gather", classes, codes, to_name=label.full_name)
    g("Identity", result, to_name=numbers.full_name)


def _renamed(g: Graph, model: Any, codes: str, probabilities: str) -> tuple[str, str]:
    """Add up each name's probabilities. A tie goes to the class that won before."""
    classes = model.classes_.tolist()
    members = np.eye(len(classes))[[classes.index(name) for name in model.names]]
    after = g("MatMul", probabilities, members)
    highest = g("GatherElements", after, g("ArgMax", after, axis=1), axis=1)
    is_highest = g.cast(g("Equal", after, highest), np.float64)
    ranks = g("Mul", is_highest, g("Gather", 1 + members, codes))
    return g("ArgMax", ranks, axis=1, keepdims=0), after


def _rows(g: Graph, inputs: Any, estimator: Any) -> str:
    """Return the input as doubles, in which data far from zero keeps its digits."""
    width = getattr(estimator, "n_features_in_", None)
    if width is None:
        raise ValueError("To be exported, a model needs n_features_in_.")
    if len(inputs) != 1 or isinstance(inputs[0].type, StringTensorType):
        raise ValueError(
            "The model takes one numeric tensor. Give to_onnx an array, or join and "
            "encode a frame's columns in a ColumnTransformer."
        )
    shape = list(inputs[0].type.shape or [None, None])
    if len(shape) != 2 or (isinstance(shape[1], int) and shape[1] != width):
        raise ValueError(
            f"The model takes rows of {width} features, got shape {shape}."
        )
    # Where the width is left open, this fails on a wrong one; Gather would not.
    return g("Reshape", g.cast(inputs[0].full_name, np.float64), [0, width])


def _agreeing_with(
    g: Graph, codes: str, probabilities: str, n_classes: int, dtype: Any
) -> str:
    """Raise by a bit each winner that rounding has tied, as `predict_proba` does."""
    codes = g("Unsqueeze", codes, [1])
    is_tied = g("Not", g("Equal", g("ArgMax", probabilities, axis=1), codes))
    is_raised = g("And", is_tied, g("Equal", codes, np.arange(n_classes)))
    # Not times 1 + eps: onnxruntime drops a factor that is 1 in float32.
    raised = g("Add", probabilities, g("Mul", probabilities, np.finfo(dtype).eps))
    return g("Where", is_raised, raised, probabilities)
