"""A graph as text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from topi.core.conv_attributes import CONVOLUTIONS
from topi.core.families import FAMILIES
from topi.core.layout import is_named
from topi.core.target import Target
from topi.graph.expr import Expr, in_order, type_text
from topi.graph.nodes import attributes_of, geometry_of
from topi.graph.steps import kernel_name

# The attributes that say most about a node. Its layout is shown beside its type.
_SHOWN = (
    "pool_size",
    "strides",
    "padding",
    "dilation",
    "groups",
    "axis",
    "src_layout",
    "method",
    "parameters",
    "activation",
)
_DEFAULTS: dict[str, Any] = {"strides": 1, "padding": 0, "dilation": 1, "groups": 1}


def labels(nodes: Sequence[Expr]) -> dict[Expr, str]:
    numbers = {node: number for number, node in enumerate(each for each in nodes if each.operands)}
    return {x: f"%{numbers[x]}" if x.operands else x.attrs.get("name") or type_text(x.shape, x.dtype) for x in nodes}


def typed(node: Expr) -> str:
    layout = (
        attributes_of(node).out_layout
        if node.op in CONVOLUTIONS
        else geometry_of(node).out.layout
        if node.op in FAMILIES
        else None
    )
    return type_text(node.shape, node.dtype) + (f" {layout}" if layout and is_named(layout) else "")


def _is_default(name: str, value: Any) -> bool:
    return value is None or (name in _DEFAULTS and set(np.ravel(value).tolist()) == {_DEFAULTS[name]})


def listing(outputs: Sequence[Expr], known: Mapping[Expr, Expr], target: Target) -> str:
    """`known` has the nodes with their shapes filled in, from which the kernels are chosen."""
    nodes = in_order(outputs)
    names = labels(nodes)
    lines = [f"{names[node]}: {typed(node)}" for node in nodes if node.op == "var"]
    for node in (node for node in nodes if node.operands):
        arguments = [f"{name}=" * (name in ("bias", "residual")) + names[x] for name, x in node.operands.items()]
        arguments += [f"{name}={node.attrs[name]}" for name in _SHOWN if not _is_default(name, node.attrs.get(name))]
        kernel = kernel_name(known[node], target) if node in known else ""
        lines.append(
            f"{names[node]}: {typed(node)} = {node.op}({', '.join(arguments)})" + f"  # {kernel}" * bool(kernel)
        )
    return "\n".join([*lines, f"return {', '.join(names[output] for output in outputs)}"])
