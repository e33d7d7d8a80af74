"""From a node whose shapes are known to the function that computes it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from topi.core.arrays import Array
from topi.core.conv_attributes import CONVOLUTIONS
from topi.core.errors import Checking
from topi.core.families import FAMILIES, tensor_workload
from topi.core.layout import unnamed_layout
from topi.core.recall import key_of
from topi.core.target import Target
from topi.core.tensor import Tensor
from topi.core.workload import Workload, conv_workload
from topi.graph.expr import Expr
from topi.graph.nodes import attributes_of
from topi.graph.shaping import SHAPING
from topi.kernels.relayout import place
from topi.nn.bound import Bound, Packings
from topi.strategy import selection
from topi.strategy.binding import binder
from topi.strategy.tensor_binding import BoundOperator


class Step(NamedTuple):
    run: Callable[..., Any]  # (*operands, out), on dense arrays
    in_place: tuple[bool, ...] = ()  # for each operand, whether `out` may be that very array


def _is_prepared(node: Expr) -> bool:
    return all(node.operands[name].op == "const" for name in ("weight", "bias") if name in node.operands)


def workload_of(node: Expr, target: Target) -> Any:
    if node.op in FAMILIES:
        return tensor_workload(
            node.op, {name: (x.shape, x.dtype) for name, x in node.operands.items()}, dict(node.attrs), target
        )
    data, weight = node.operands["data"], node.operands["weight"]
    return conv_workload(
        attributes_of(node), data.shape, data.dtype, weight.shape, weight.dtype, target, _is_prepared(node)
    )


def kernel_name(node: Expr, target: Target) -> str:
    if node.op not in CONVOLUTIONS and node.op not in FAMILIES:
        return ""
    return selection.select(workload_of(node, target), None).implementation.name


class Steps:
    """Makes steps. Equal operators share a plan, and a node's weight is packed once for all input shapes."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._packings: dict[tuple, Packings] = {}

    def step(self, node: Expr, plans: dict[Any, Step]) -> Step:
        """`plans` holds the steps that may be shared."""
        with Checking(node.op):
            if node.op in CONVOLUTIONS:
                return Step(self._convolution(node, workload_of(node, self._target)))
            if node.op not in FAMILIES:
                return Step(self._copy(node))
            key = node.op, key_of(node.attrs), *[(each.shape, each.dtype) for each in node.operands.values()]
            if key not in plans:
                bound = BoundOperator(workload_of(node, self._target), None)
                plans[key] = Step(bound.planned(), tuple(map(bound.may_replace, range(len(node.operands)))))
            return plans[key]

    def _convolution(self, node: Expr, workload: Workload) -> Callable[..., Any]:
        chosen, names = binder(workload, None), list(node.operands)
        if not workload.prepared:

            def run_once(*arrays: Array) -> None:
                given = dict(zip(names, arrays, strict=False))
                with Checking(node.op):
                    Bound(chosen, given["weight"], given.get("bias"), {}).run(
                        given["data"], given.get("residual"), arrays[-1]
                    )

            return run_once
        weight, bias, residual = map(node.operands.get, ("weight", "bias", "residual"))
        assert weight
        # A packing depends on how the weight is read, and not on the image.
        reading = (
            weight,
            workload.op,
            workload.kernel_layout,
            workload.groups,
            workload.quantization,
            *workload.weight_extents.items(),
        )
        packings = self._packings.setdefault((*reading, workload.strides, workload.dilation), {})
        bound = Bound(chosen, weight.attrs["value"], bias.attrs["value"] if bias else None, packings)
        run = bound.runner(residual.dtype if residual else None)
        if residual:
            at = names.index("residual")
            return lambda *arrays: run(arrays[0], arrays[at], arrays[-1])
        return lambda *arrays: run(arrays[0], None, arrays[-1])

    def _copy(self, node: Expr) -> Callable[..., Any]:
        view = SHAPING[node.op](node.operands["data"].shape, **node.attrs).view
        if view is None:
            return lambda data, out: np.copyto(out, data.reshape(node.shape))
        tensor = Tensor(unnamed_layout(len(node.shape)), node.shape)

        def copy(data: Array, out: Array) -> None:
            with np.errstate(all="ignore"):
                place(view(data), tensor, out, tensor, {}, self._target)

        return copy
