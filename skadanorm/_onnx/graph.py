"""Standard ONNX operators, written as calls that return the name of their result."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from skadanorm._base.typing import Array

# From here on, Softmax works along one axis and ReduceSum takes its axes as an input.
OLDEST_OPSET = 13
# Protocol buffers hold 2 GiB. The rest is left for the nodes.
MOST_BYTES = 2**31 - 2**24


class Graph:
    """Adds nodes to skl2onnx's container. Inputs that are not names are constants."""

    def __init__(self, scope: Any, container: Any) -> None:
        if container.target_opset < OLDEST_OPSET:
            raise ValueError(
                f"skadanorm's models need target_opset={OLDEST_OPSET} or later, got "
                f"{container.target_opset}."
            )
        self._scope, self._container, self._n_bytes = scope, container, 0
        self._add_node: Callable[..., None] = container.add_node

    def __call__(self, op: str, *inputs: Any, to_name: str = "", **attrs: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        output = to_name or self._scope.get_unique_variable_name(op.lower())
        name = self._scope.get_unique_operator_name(op)
        self._add_node(op, names, [output], name=name, **attrs)
        return output

    def constant(self, value: Any) -> str:
        """Store an array: integers as int64, floats in the precision they have."""
        array = np.asarray(value)
        if array.dtype.kind in "iu":
            array = array.astype(np.int64)
        self.check_room(array.nbytes, f"an array of shape {array.shape}")
        self._n_bytes += array.nbytes
        name = self._scope.get_unique_variable_name("constant")
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        # skl2onnx copies only the raw bytes of a tensor, and strings have none.
        is_text = array.dtype == object
        content = array if is_text else numpy_helper.from_array(array)
        self._container.add_initializer(name, kind, array.shape, content)
        return name

    def check_room(self, n_bytes: int, what: str) -> None:
        """Refuse a constant that the file could not hold."""
        if self._n_bytes + n_bytes > MOST_BYTES:
            raise ValueError(
                f"This model is too large for ONNX, whose files hold 2 GiB: {what} "
                f"would bring it to {(self._n_bytes + n_bytes) / 2**30:.1f} GiB. Try "
                "compact(), fewer columns, or a smaller budget or fewer classes."
            )

    def cast(self, x: str | Array, dtype: Any) -> str:
        return self("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def doubles(self, array: Array) -> str:
        """Return an array as doubles, which the file holds as small as it can."""
        return self.cast(narrowed(array), np.float64)

    def columns(self, x: str, columns: Array, width: int) -> str:
        """Select these sorted columns, out of `width`."""
        return x if len(columns) == width else self("Gather", x, columns, axis=1)

    def sum_of_squares(self, x: str, axis: int) -> str:
        return self("ReduceSum", self("Mul", x, x), [axis], keepdims=1)

    def by_blocks(
        self, function: Callable[["Graph", str], str], x: str, most_rows: int
    ) -> str:
        """Apply `function(graph, rows)` to a few rows at a time. All are doubles."""
        n_rows = self("Gather", self("Shape", x), [0])
        n_blocks = self("Add", self("Div", n_rows, most_rows), 1)
        size = self("Add", self("Div", n_rows, n_blocks), 1)
        n_padded = self("Mul", n_blocks, size)
        pads = self("Concat", [0, 0], self("Sub", n_padded, n_rows), [0], axis=0)
        shape = self("Concat", n_blocks, size, [-1], axis=0)
        blocks = self("Reshape", self("Pad", x, pads), shape)
        results = self("Scan", blocks, body=self._body(function), num_scan_inputs=1)
        return self("Slice", self("Flatten", results, axis=2), [0], n_rows)

    def _body(self, function: Callable[["Graph", str], str]) -> Any:
        """Return the function as a graph, which finds its constants in this one."""
        inner, nodes = copy.copy(self), []
        inner._add_node = lambda *a, **k: nodes.append(helper.make_node(*a, **k))
        rows = self._scope.get_unique_variable_name("block")
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.DOUBLE, [None, None])]
            for name in (rows, function(inner, rows))
        ]
        self._n_bytes = inner._n_bytes
        return helper.make_graph(nodes, rows, *ends)

    def by_class(self, scores: str, n_scores: int) -> str:
        """Give two classes a column each: minus the score, and the score."""
        if n_scores > 1:
            return scores
        return self("Concat", self("Neg", scores), scores, axis=1)


def narrowed(array: Array) -> Array:
    """Return the values in float32 if that changes none, as in a compact model."""
    with np.errstate(over="ignore"):
        singles = array.astype(np.float32)
    return singles if np.array_equal(singles, array) else array
