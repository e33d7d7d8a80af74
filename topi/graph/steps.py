"""The planner, which turns a node whose shapes are known into the function that computes it."""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from topi.core.arrays import Array
from topi.core.errors import Checking
from topi.core.target import Target
from topi.core.workload import Workload
from topi.graph.bands import CHAIN, plan_bands
from topi.graph.expr import Expr, Recomputed
from topi.graph.inference import bundle_offsets
from topi.graph.nodes import workload_of
from topi.graph.shaping import SHAPING
from topi.graph.usual_sizes import on_its_own
from topi.kernels.movement.relayout import copy_view
from topi.schedules import records
from topi.strategy.binding import Bound
from topi.strategy.compiling import plan_together
from topi.strategy.operators import DEFINED
from topi.strategy.selection import Choice, Usual, select, select_like


class Step(NamedTuple):
    run: Callable[..., Any]  # run(*operands, out), on contiguous arrays
    operands: Sequence[Any]  # the nodes that it reads, with None for an absent operand
    overwritable: Collection[Expr] = ()  # the operands that `out` may be
    kernel: str = ""  # the name of its row in the strategy table


def _unbundle(bundle: Array, results: list[Any]) -> list[Array]:
    places = zip(results, bundle_offsets(results), strict=False)
    return [np.ndarray(shape, dtype, bundle, offset) for (shape, dtype), offset in places]


def _reading(workload: Workload) -> tuple[Any, ...]:
    """Return how a layer reads its weight. The packings depend on that, and not on the image."""
    sizes = workload.in_channels, workload.out_channels, workload.groups, workload.kernel_size, workload.multiplier_form
    return workload.op, workload.kernel_layout, workload.strides, workload.dilation, workload.quantization, *sizes


def _is_prepared(node: Expr) -> bool:
    weight, bias = node.operands.get("weight"), node.operands.get("bias")
    return bool(weight and weight.op == "const" == (bias or weight).op and DEFINED[node.op].weights)


def _unread_value(constant: Expr) -> ArrayLike:
    """Return a constant's value, without computing one that a kernel may have packed already."""
    return constant.attrs if isinstance(constant.attrs, Recomputed) else constant.attrs["value"]


def _use(node: Expr) -> tuple[Any, ...]:
    """Return what stays the same about a layer with constant weights, whatever the size of its data."""
    return node.operands["weight"], node.op, node.operands["data"].dtype, node.attrs.get("data_layout")


class Planner:
    """Makes steps. Equal operators share a plan, and a node's weight is packed once for all input shapes."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._packings: WeakKeyDictionary[Expr, dict[Any, Any]] = WeakKeyDictionary()
        self._usual: dict[Any, Usual] = {}
        self._shared: dict[Any, Bound] = {}
        self._records = records.Records()

    def for_one_graph(self) -> "Planner":
        """Return a planner with the same packed weights, whose plans last only as long as it does."""
        planner = copy.copy(self)
        planner._shared, planner._records = {}, records.current() if self._usual else self._records
        return planner

    def like(self, typical: Iterable[Expr], small: Iterable[Expr] = ()) -> "Planner":
        """Return a planner that gives each layer the kernel of the last typical node that has the same weight.

        The `small` nodes are the same layers on small inputs, for which a kernel may sum directly instead.
        """
        planner, (workloads, small_ones) = copy.copy(self), map(self._layers, (typical, small))
        planner._usual = {use: Usual(workload, small_ones.get(use)) for use, workload in workloads.items()}
        return planner

    def layer_by_layer(self, known: Mapping[Expr, Expr]) -> "Planner":
        """Return a planner that sizes each layer on its own. `known` has each node as it is for the present inputs."""
        planner, declared = copy.copy(self), {_use(node): node.shape for node in known if _is_prepared(node)}
        layers = self._layers(known.values()).items()
        planner._usual = {use: on_its_own(workload, declared[use]) for use, workload in layers if use in declared}
        return planner

    def _layers(self, nodes: Iterable[Expr]) -> dict[Any, Workload]:
        return {_use(node): workload_of(node, self.target) for node in nodes if _is_prepared(node) and all(node.shape)}

    def _choose(self, node: Expr, workload: Any) -> Choice:
        usual = self._usual.get(_use(node)) if _is_prepared(node) else None
        if usual and _reading(usual.typical) == _reading(workload):
            return select_like(workload, usual, self._records)
        return select(workload)

    def kernel_name(self, node: Expr) -> str:
        return self._choose(node, workload_of(node, self.target)).row.name if node.op in DEFINED else ""

    def _bound(self, node: Expr, out_pitch: int | None) -> Bound:
        # Specialising gives equal nodes the same `checked`, which saves even making their workloads.
        if (key := (id(node.checked or node), out_pitch, _is_prepared(node))) not in self._shared:
            workload = workload_of(node, self.target)
            pitched = replace(workload, out_pitch=out_pitch) if out_pitch else workload
            bound = self._shared.get(pitched) or Bound(pitched, self._choose(node, workload))
            self._shared[key] = self._shared[pitched] = bound
        return self._shared[key]

    def steps(self, pitches: Mapping[Expr, int | None]) -> dict[Expr, Step]:
        """Return the step of each node, with its `out_pitch`. The kernels that are missing compile in parallel."""
        work = {node: partial(self.step, node, pitch) for node, pitch in pitches.items()}
        return plan_together(work, lambda node: self._bound(node, pitches[node]) if node.op in DEFINED else None)

    def step(self, node: Expr, out_pitch: int | None = None) -> Step:
        """Return the step that computes a node. `out_pitch` is as in `Workload`, for a layer with constant weights."""
        if node.op == CHAIN:
            return Step(*plan_bands(node, self.step))
        with Checking(node.op):
            if node.op not in DEFINED:
                return Step(self._copy(node), [node.operands["data"]])
            operator, bound = DEFINED[node.op], self._bound(node, out_pitch)
            name, results = bound.choice.row.name, bound.results
            if _is_prepared(node):
                weights = [each and _unread_value(each) for each in map(node.operands.get, operator.weights)]
                by_reading = self._packings.setdefault(node.operands["weight"], {})
                packings = by_reading.setdefault(_reading(bound.workload), {})
                others = [node.operands.get(name) for name in operator.operands if name not in operator.weights]
                return Step(bound.kernel_for(weights, packings), others, (), name)
            run = bound.kernel()
        operands = operator.in_order(node.operands)
        if len(results) > 1:
            return Step(lambda *arrays: run(*arrays[:-1], *_unbundle(arrays[-1], results)), operands, (), name)
        kept = {each for at, each in enumerate(operands) if not bound.may_overwrite(at)}
        return Step(run, operands, set(operands) - kept, name)

    def _copy(self, node: Expr) -> Callable[..., Any]:
        source = node.operands["data"]
        if node.op == "result":
            results = source.checked.results
            return lambda bundle, out: np.copyto(out, _unbundle(bundle, results)[node.attrs["index"]])
        view = SHAPING[node.op](source.shape, **node.attrs).view
        if view is None:
            return lambda data, out: np.copyto(out, data.reshape(node.shape))
        return lambda data, out: copy_view(view(data), out, self.target)
