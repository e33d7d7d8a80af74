"""The passes that simplify: special forms become broadcasts, and constants are computed."""

from collections.abc import Sequence

import numpy as np

from topi.core.capacity import check_room
from topi.core.target import Target, check_runnable
from topi.graph.expr import Expr, owning, rewritten
from topi.graph.nodes import binary, geometry_of, make, remade, reshaped
from topi.graph.shaping import RESHAPES
from topi.graph.steps import Steps


def folded(node: Expr) -> Expr:
    """A constant in place of a node whose operands all are."""
    if not node.operands or any(operand.op != "const" for operand in node.operands.values()):
        return node
    node = make(node.op, node.operands, node.attrs)  # kernels trust a shape, and anyone can write an Expr
    arrays = [operand.attrs["value"] for operand in node.operands.values()]
    if node.op in RESHAPES:
        return owning(arrays[0].reshape(node.shape))
    check_runnable(Target())
    check_room(f"the result of {node.op}", node.shape, node.dtype)
    out = np.empty(node.shape, node.dtype)
    if out.size:
        Steps(Target()).step(node, {}).run(*arrays, out)
    return owning(out)


def fold_constants(outputs: Sequence[Expr]) -> list[Expr]:
    return rewritten(outputs, lambda node, operands: folded(remade(node, operands)))


def _as_broadcasts(node: Expr, operands: dict[str, Expr]) -> Expr:
    node = remade(node, operands)
    if node.op not in ("bias_add", "batch_norm"):
        return node
    (tensor, vector, *_), _, details = geometry_of(node)
    data, *vectors = operands.values()
    if tensor.layout.subordinate_axes or None in vectors[0].shape or None in vector.logical:
        return node
    shape = (*vector.logical, *[1] * (len(data.shape) - 1 - tensor.layout.index_of(vector.layout.name)))
    activation = {name: value for name, value in node.attrs.items() if name == "activation"}
    if node.op == "bias_add":
        return binary("add", data, folded(reshaped(vectors[0], *shape)), **activation)
    if data.dtype not in (np.float32, np.float64) or any(each.op != "const" for each in vectors):
        return node
    gamma, beta, mean, variance = (each.attrs["value"].astype(np.float64).reshape(shape) for each in vectors)
    with np.errstate(all="ignore"):
        scale = (gamma if details.scale else 1) / np.sqrt(variance + details.epsilon)
        factors = [each.astype(data.dtype) for each in (scale, (beta if details.center else 0) - mean * scale)]
    if not np.isfinite(factors).all():
        return node
    return binary("add", binary("multiply", data, owning(factors[0])), owning(factors[1]), **activation)


def expand_broadcasts(outputs: Sequence[Expr]) -> list[Expr]:
    """`bias_add` becomes an addition; `batch_norm` with constant statistics, a multiplication and an addition."""
    return rewritten(outputs, _as_broadcasts)
