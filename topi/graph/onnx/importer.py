"""Walking an ONNX graph."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from topi.core.arrays import as_array
from topi.core.errors import ShapeError
from topi.graph.expr import Expr, const, type_text, var
from topi.graph.nodes import may_match
from topi.graph.onnx import arithmetic, quantized, shapes, windows  # noqa: F401 (they register the converters)
from topi.graph.onnx.loading import array_of, dtype_of
from topi.graph.onnx.node import CONVERTERS, Node

OLDEST_OPSET = 9
_STANDARD = ("", "ai.onnx")


def _variable(info: Any) -> Expr:
    tensor = info.type.tensor_type
    if not info.type.HasField("tensor_type") or not tensor.HasField("shape"):
        raise ValueError(f"input {info.name!r} is not a tensor of known rank")
    shape = [dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None for dim in tensor.shape.dim]
    return var(info.name, shape, dtype_of(tensor.elem_type, f"input {info.name!r}"))


def _bound(variable: Expr, value: Any) -> Expr:
    name = variable.attrs["name"]
    array = as_array(f"constants[{name!r}]", value)
    if not may_match(array.shape, variable.shape):
        raise ShapeError(
            f"constants[{name!r}] has shape {array.shape}, but must be {type_text(variable.shape, variable.dtype)}"
        )
    if variable.dtype.kind != "f" and not np.array_equal(array, array.astype(variable.dtype)):
        raise ValueError(f"constants[{name!r}] has values that its type, {variable.dtype}, cannot hold")
    return const(array, variable.dtype)


def _needed(graph: Any, outputs: Sequence[str]) -> tuple[list[Any], set[str]]:
    """The nodes that the outputs depend on, each after those that it reads; and the tensors that no node makes."""
    makers = {name: node for node in graph.node for name in node.output}
    nodes: list[Any] = []
    opened, done, leaves, stack = set(), {""}, set(), list(outputs)
    while stack:
        name = stack[-1]
        waiting = [each for each in makers[name].input if each not in done] if name in makers else []
        if name in done:
            stack.pop()
        elif waiting:
            if name in opened:
                raise ValueError(f"the graph has a cycle through the tensor {name!r}")
            opened.add(name)
            stack += waiting
        elif name in makers:
            nodes.append(makers[name])
            done.update(makers[name].output)
        else:
            leaves.add(name)
            done.add(name)
    return nodes, leaves


def _sources(graph: Any, names: set[str], constants: Mapping[str, Any]) -> dict[str, Any]:
    inputs, stored = {info.name: info for info in graph.input}, {tensor.name: tensor for tensor in graph.initializer}
    if unknown := [name for name in constants if name not in inputs]:
        free = ", ".join(repr(name) for name in inputs if name not in stored)
        raise ValueError(f"constants names {unknown[0]!r}, which is not an input; the inputs are {free}")
    if missing := sorted(names - inputs.keys() - stored.keys()):
        raise ValueError(f"the model has no tensor {', '.join(map(repr, missing))}")
    return {
        name: _bound(_variable(inputs[name]), constants[name])
        if name in constants
        else const(array_of(stored[name]))
        if name in stored
        else _variable(inputs[name])
        for name in names
    }


def _converted(proto: Any, tensors: dict[str, Any], opset: int, used: set[str]) -> dict[str, Any]:
    try:
        results = CONVERTERS[proto.op_type](
            Node(proto, [tensors[name] if name else None for name in proto.input], opset)
        )
        results = results if isinstance(results, list) else [results]
        if extra := [name for name in proto.output[len(results) :] if name and name in used]:
            raise ValueError(f"its output {extra[0]!r} is not supported")
    except (ValueError, TypeError, IndexError) as error:
        kind = type(error) if isinstance(error, (ValueError, TypeError)) else ValueError
        raise kind(f"{proto.op_type} node {proto.name or proto.output[0]!r}: {error}") from None
    return dict(zip(proto.output, results, strict=False))


def read_graph(model: Any, constants: Mapping[str, Any], outputs: Sequence[str] | None) -> dict[str, Expr]:
    opset = max((each.version for each in model.opset_import if each.domain in _STANDARD), default=OLDEST_OPSET)
    if opset < OLDEST_OPSET:
        raise ValueError(
            f"the model has opset {opset}, and the oldest supported is {OLDEST_OPSET}; see onnx.version_converter"
        )
    outputs = [info.name for info in model.graph.output] if outputs is None else list(outputs)
    if not outputs or not all(outputs) or len(set(outputs)) < len(outputs):
        raise ValueError(f"outputs must name one or more different tensors, not {outputs!r}")
    nodes, leaves = _needed(model.graph, outputs)
    kinds = Counter(node.op_type if node.domain in _STANDARD else f"{node.domain}.{node.op_type}" for node in nodes)
    if missing := [f"{kind} ({count})" for kind, count in sorted(kinds.items()) if kind not in CONVERTERS]:
        raise ValueError(f"these operators are not supported (with their counts): {', '.join(missing)}")
    tensors, used = (
        _sources(model.graph, leaves, constants),
        {*outputs, *[name for node in nodes for name in node.input]},
    )
    for node in nodes:
        tensors |= _converted(node, tensors, opset, used)
    if unknown := [name for name in outputs if not isinstance(tensors[name], Expr)]:
        raise ValueError(f"output {unknown[0]!r} is a shape that is known only at run time, which is not supported")
    return {name: tensors[name] for name in outputs}
