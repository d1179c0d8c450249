"""Which outputs a converted classifier has, under skl2onnx's options and names.

skl2onnx's own parser declares maps of doubles, which ZipMap cannot make, and takes some
kinds of integer labels for strings.
"""

from numbers import Real
from typing import Any

import numpy as np
from skl2onnx.common.data_types import (
    DictionaryType,
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    SequenceType,
    StringTensorType,
)
from sklearn.utils.validation import check_is_fitted

from skadanorm._base.typing import Array

OPTIONS = {
    "zipmap": [True, False, "columns"],
    "raw_scores": [True, False],
    "nocl": [True, False],
    "output_class_labels": [False, True],
}


def alias(kind: type) -> str:
    """Return the name under which skl2onnx knows this class."""
    return f"Skadanorm{kind.__name__}"


def labels(scope: Any, model: Any) -> Array:
    """Return the classes as ONNX holds them: int64, or strings as objects."""
    check_is_fitted(model)
    if not hasattr(model, "classes_"):
        raise ValueError("To be exported, a model needs classes_.")
    classes = np.asarray(model.classes_)
    if scope.get_options(model, {"nocl": False})["nocl"]:
        return np.arange(len(classes), dtype=np.int64)
    values = classes.tolist()
    if all(map(_is_unicode, values)):
        return np.array(values, object)
    if classes.dtype.kind not in "mM" and all(map(_is_int64, values)):
        return np.array([int(value) for value in values], np.int64)
    raise ValueError(
        f"ONNX labels are valid Unicode strings or 64-bit integers, and {values} are "
        "neither. Rename the classes, or pass options={'nocl': True} for positions in "
        "classes_."
    )


def parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    """Declare the classifier's operator and those after it; return the outputs."""
    options = scope.get_options(model, {"zipmap": True, "output_class_labels": False})
    classes, zipmap = labels(scope, model), options["zipmap"]
    if zipmap and options["output_class_labels"]:
        raise ValueError("The option output_class_labels needs zipmap=False.")
    is_double = isinstance(inputs[0].type, DoubleTensorType) and zipmap is not True
    label_type = _label_type(classes)
    number_type = DoubleTensorType if is_double else FloatTensorType
    declare = scope.declare_local_variable
    operator = scope.declare_local_operator(alias(type(model)), model)
    operator.inputs = inputs
    operator.outputs.append(declare("label", label_type()))
    operator.outputs.append(declare("probabilities", number_type()))
    if zipmap:
        return _zip(scope, operator.outputs, classes, zipmap == "columns")
    if not options["output_class_labels"]:
        return operator.outputs
    listing = scope.declare_local_operator("SklearnClassLabels")
    listing.classes = classes
    listing.outputs.append(declare("class_labels", label_type([len(classes)])))
    return [*operator.outputs, *listing.outputs]


def set_shapes(operator: Any) -> None:
    """Give the label and the probabilities their shapes."""
    classes = labels(operator.scope_inst, operator.raw_operator)
    n_rows = operator.inputs[0].get_first_dimension()
    operator.outputs[0].set_type(_label_type(classes)([n_rows]))
    operator.outputs[1].type.shape = [n_rows, len(classes)]


def _zip(scope: Any, inputs: Any, classes: Array, by_column: bool) -> Any:
    """Key the probabilities by label: in a map for each row, or an output a class."""
    name = "SklearnZipMapColumns" if by_column else "SklearnZipMap"
    operator, declare = scope.declare_local_operator(name), scope.declare_local_variable
    operator.inputs = inputs
    is_text, label_type = classes.dtype == object, _label_type(classes)([None])
    key = "classlabels_strings" if is_text else "classlabels_int64s"
    setattr(operator, key, classes.tolist())
    operator.outputs.append(declare("output_label", label_type))
    if by_column:
        for label in classes:
            name = f"s{label}" if is_text else f"i{label}"
            operator.outputs.append(declare(name, type(inputs[1].type)()))
    else:
        maps = SequenceType(DictionaryType(label_type, FloatTensorType()))
        operator.outputs.append(declare("output_probability", maps))
    operator.init_status(is_evaluated=True)
    return operator.outputs


def _label_type(classes: Array) -> Any:
    return StringTensorType if classes.dtype == object else Int64TensorType


def _is_unicode(value: Any) -> bool:
    """A byte that could not be decoded stays in a string as a lone surrogate."""
    return isinstance(value, str) and value.encode(errors="ignore").decode() == value


def _is_int64(value: Any) -> bool:
    return isinstance(value, Real) and abs(float(value)) < 2**63 and value % 1 == 0
