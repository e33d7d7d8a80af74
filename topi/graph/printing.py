"""A graph as text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from topi.core.layout import is_named
from topi.graph.deferred import operator_of, terms_of
from topi.graph.expr import Expr, type_text
from topi.graph.nodes import geometry_of
from topi.graph.steps import Planner
from topi.graph.walks import in_order
from topi.lang.decorator import as_formula, is_formula
from topi.ops.activations import FUSABLE
from topi.strategy.operators import DEFINED

# These attributes say most about a node, as do an activation's parameters. Its layout is shown beside its type.
_SHOWN = ("pool_size", "strides", "padding", "padding_mode", "dilation", "groups", "axis", "src_layout", "method")
_FORMULAS = ("formula", "activation")
_NAMED_OPERANDS = ("bias", "residual")
_DEFAULTS = {"strides": 1, "padding": 0, "padding_mode": "constant", "dilation": 1, "groups": 1}


def labels(nodes: Sequence[Expr]) -> dict[Expr, str]:
    """Return the name that each node is printed with: a number, a variable's name, or a constant's type."""
    computed = [node for node in nodes if node.operands]
    leaves = {node: node.attrs.get("name") or type_text(node.shape, node.dtype) for node in nodes if not node.operands}
    return leaves | {node: f"%{number}" for number, node in enumerate(computed)}


def result_text(node: Expr) -> str:
    """Return the node's type and shape as text, with its layout if that names its axes."""
    text = type_text(node.shape, node.dtype)
    layout = geometry_of(node).outs[0].layout if node.op in DEFINED else None
    return f"{text} {layout}" if layout and is_named(layout) and len(layout) == len(node.shape) else text


def _is_default(name: str, value: Any) -> bool:
    return value is None or (name in _DEFAULTS and set(np.ravel(value).tolist()) == {_DEFAULTS[name]})


def _formula_text(value: Any) -> str:
    """Return an activation as it was given, or the steps of a formula, which a pickle keeps as they are."""
    head = value[0] if isinstance(value, (tuple, list)) else value
    return str(as_formula(head) if is_formula(head) else value)


def listing(outputs: Sequence[Expr], known: Mapping[Expr, Expr], planner: Planner) -> str:
    """Return a line for each node. Kernels are chosen from `known`, where the nodes have their shapes filled in."""
    nodes = in_order(outputs)
    names = labels(nodes)
    stand_ins = {term for node in nodes for term in terms_of(node).values()}
    lines = [f"{names[node]}: {result_text(node)}" for node in nodes if node.op == "var" and node not in stand_ins]
    for node in (node for node in nodes if node.operands):
        shown = (*_SHOWN, *FUSABLE[node.op].parameters) if node.op in FUSABLE else _SHOWN
        arguments = [f"{name}={names[x]}" if name in _NAMED_OPERANDS else names[x] for name, x in node.operands.items()]
        arguments += [f"{name}={node.attrs[name]}" for name in shown if not _is_default(name, node.attrs.get(name))]
        arguments += [f"{name}={_formula_text(node.attrs[name])}" for name in _FORMULAS if node.attrs.get(name)]
        line = f"{names[node]}: {result_text(node)} = {operator_of(node)}({', '.join(arguments)})"
        kernel = planner.kernel_name(known[node]) if node in known else ""
        lines.append(f"{line}  # {kernel}" if kernel else line)
    return "\n".join([*lines, f"return {', '.join(names[output] for output in outputs)}"])
