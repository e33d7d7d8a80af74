"""The three ways in which a graph runs: at once, in stages, or by reading a part of it again for its inputs."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

from topi.core.arrays import Array
from topi.core.caching import BoundedCache
from topi.core.layout import Layout
from topi.core.target import Target, check_runnable
from topi.graph import stages
from topi.graph.executor import Executor, Frame, Timings
from topi.graph.expr import Expr, const, var
from topi.graph.onnx import read_subgraph
from topi.graph.passes.pipeline import detach, optimise, optimise_for_shapes, with_precision
from topi.graph.passes.specialisation import Specialiser
from topi.graph.printing import listing
from topi.graph.steps import Planner
from topi.graph.usual_sizes import Shapes, is_smaller, shapes_with, typical_nodes, usual_shapes
from topi.graph.walks import in_order
from topi.runtime.locks import with_planning_lock
from topi.strategy import registry

_MOST_PLANS = 16  # A program keeps a plan for each of this many sets of input shapes.


class Options(NamedTuple):
    level: int
    layout: Layout | None
    target: Target


class Program(Protocol):
    def run(self, arrays: Mapping[str, Array], timings: Timings | None = None) -> list[Array]:
        """Return the outputs. `arrays` has each of the graph's variables, and may have more."""

    def plan(self, inputs: Mapping[str, Expr]) -> None:
        """Plan as much as the shapes of these variables allow."""

    def graphs(self) -> list[Sequence[Expr]]:
        """Return the outputs of each part after rewriting, in the order that the parts run."""


def _value_key(array: Array) -> tuple[Any, ...]:
    return array.shape, array.tobytes()


class Whole:
    """A graph that can be planned from its inputs. It is rewritten once, and planned for each set of their shapes."""

    def __init__(self, written: Sequence[Expr], options: Options) -> None:
        nodes, self._options, self._written = in_order(written), options, written
        self._declared = {node.attrs["name"]: node.shape for node in nodes if node.op == "var"}
        self._read = sorted({each.attrs["name"] for node in nodes for each in stages.needed_for_planning(node)})
        detached, self._stand_ins = detach(written, options.level)
        # Only the graph as it was written has the checks and the terms.
        self._checks = Specialiser([x for x in nodes if x.op in ("deferred", "check_shape")])
        self._outputs = optimise(
            detached, *options, lambda outputs: self._usual(Specialiser(outputs), shapes_with(self._declared))
        )
        self._optimised, self._planner = Specialiser(self._outputs), Planner(options.target)
        self._planners: BoundedCache[Planner] = BoundedCache(_MOST_PLANS)  # for each class of sizes
        self._executors: BoundedCache[Executor] = BoundedCache(_MOST_PLANS)
        self._frames: list[Frame] = []
        self._latest: tuple[dict[Expr, Expr], Planner] | None = None

    def _specialise(self, graph: Specialiser, shapes: Shapes, arrays: Mapping[str, Array]) -> dict[Expr, Expr]:
        values = self._checks(shapes, arrays).values
        return graph(shapes, values={each: values[term] for each, term in self._stand_ins.items()}).nodes

    def _usual(self, graph: Specialiser, shapes: Shapes) -> dict[Expr, Expr]:
        """Specialise a rewritten graph for its usual inputs. Return no nodes if it cannot take those."""
        try:
            return {} if self._read else self._specialise(graph, shapes, {})
        except ValueError:
            return {}

    @cached_property
    def _typical(self) -> tuple[Shapes, list[Expr]]:
        return typical_nodes(self._declared, partial(self._usual, self._optimised))

    def _planner_for(self, shapes: Shapes, known: dict[Expr, Expr]) -> Planner:
        """Return the planner for these shapes, for which the nodes have been specialised."""
        if shapes == self._declared and not self._read:
            return self._planner
        (typical, nodes), usual = self._typical, usual_shapes(self._declared, shapes)
        if not nodes:
            return self._planner.layer_by_layer(known)

        def make() -> Planner:
            small = self._usual(self._optimised, usual).values() if is_smaller(usual, typical) else ()
            return self._planner.like(nodes, small)

        return self._planners.get_or_make(tuple(usual.values()), make)

    def _executor(self, arrays: Mapping[str, Any]) -> Executor:
        """Return the executor for these inputs. Only the `shape` of most is read."""
        key = *[arrays[name].shape for name in self._declared], registry.table_version
        if self._read:
            key += tuple(arrays[name].tobytes() for name in self._read)
        executor = self._executors.get(key)
        return executor or with_planning_lock(self._executors.get_or_make)(key, partial(self._plan, arrays))

    def _plan(self, arrays: Mapping[str, Any]) -> Executor:
        shapes, (level, _, target) = {name: arrays[name].shape for name in self._declared}, self._options
        check_runnable(target)
        try:
            known = self._specialise(self._optimised, shapes, arrays)
        except ValueError:
            # If the inputs are not at fault, the passes took an unknown extent for the usual one, as when a fused
            # residual turns out to broadcast.
            written = self._as_written(shapes, arrays)
            if all(a is b for a, b in zip(written, self._written, strict=True)):
                raise
            return Whole(written, self._options)._plan(arrays)
        self._latest = known, self._planner_for(shapes, known)
        outputs = optimise_for_shapes([known[output] for output in self._outputs], level, target)
        return Executor(outputs, self._latest[1].for_one_graph(), self._frames)

    def _as_written(self, shapes: Shapes, arrays: Mapping[str, Array]) -> list[Expr]:
        """Specialise the graph as it was written, which reports a mistake in the user's words."""
        try:
            known = Specialiser(self._written)(shapes, arrays).nodes
        except ValueError as error:
            given = ", ".join(f"{name!r} of shape {shape}" for name, shape in shapes.items())
            raise type(error)(f"the graph cannot take input {given}: {error}") from None
        return [known[output] for output in self._written]

    def run(self, arrays: Mapping[str, Array], timings: Timings | None = None) -> list[Array]:
        return self._executor(arrays).run(arrays, timings)

    def plan(self, inputs: Mapping[str, Expr]) -> None:
        if not self._read:
            self._executor(inputs)

    def graphs(self) -> list[Sequence[Expr]]:
        return [self._outputs]

    def __repr__(self) -> str:
        if self._latest:
            known, planner = self._latest
        else:
            known = self._usual(self._optimised, shapes := shapes_with(self._declared))
            planner = self._planner_for(shapes, known)
        return listing(self._outputs, known, planner.for_one_graph())


class Staged:
    """A graph in which some extents depend on computed values. Each stage is planned once those before it have run."""

    def __init__(self, cut: stages.Stages, options: Options) -> None:
        self._stages: list[tuple[list[str], Program]] = []
        following: stages.Stages | None = cut
        while following:
            self._stages.append((list(following.first), Whole(list(following.first.values()), options)))
            rest = following.rest
            following = None if _ready_subgraphs(rest) else stages.split(rest)
        self._last = program_of(rest, options)

    def run(self, arrays: Mapping[str, Array], timings: Timings | None = None) -> list[Array]:
        arrays = dict(arrays)
        for names, stage in self._stages:
            arrays.update(zip(names, stage.run(arrays, timings), strict=True))
        return self._last.run(arrays, timings)

    def plan(self, inputs: Mapping[str, Expr]) -> None:
        self._stages[0][1].plan(inputs)

    def graphs(self) -> list[Sequence[Expr]]:
        return [graph for _, stage in self._stages for graph in stage.graphs()] + self._last.graphs()

    def __repr__(self) -> str:
        return "\n".join([*[f"{stage} as {', '.join(names)}" for names, stage in self._stages], repr(self._last)])


class Branching:
    """A graph with a part that cannot even be written without some inputs, such as the branches of ONNX's If.

    That part is read, and the graph is built, once for each of the values or the shapes that it waits for.
    """

    def __init__(self, written: Sequence[Expr], subgraphs: Sequence[Expr], options: Options) -> None:
        self._written, self._options = written, options
        self._values, self._shapes = (
            sorted({node.operands[name].attrs["name"] for node in subgraphs for name in node.attrs[kind]})
            for kind in ("values", "shapes")
        )
        self._programs: BoundedCache[Program] = BoundedCache(_MOST_PLANS)
        self._last: Program | None = None

    def _build(self, arrays: Mapping[str, Array]) -> Program:
        def read(subgraph: Expr, operands: dict[str, Expr]) -> list[Expr]:
            for name in subgraph.attrs["shapes"]:
                array = arrays[variable := operands[name].attrs["name"]]
                operands[name] = var(variable, array.shape, array.dtype)
            operands |= {
                name: const(arrays[subgraph.operands[name].attrs["name"]]) for name in subgraph.attrs["values"]
            }
            return with_precision(read_subgraph(subgraph, operands), subgraph.attrs.get("precision", "default"))

        return program_of(stages.expand(self._written, read), self._options)

    def run(self, arrays: Mapping[str, Array], timings: Timings | None = None) -> list[Array]:
        key = *[_value_key(arrays[name]) for name in self._values], *[arrays[name].shape for name in self._shapes]
        self._last = program = self._programs.get(key) or with_planning_lock(self._programs.get_or_make)(
            key, partial(self._build, arrays)
        )
        return program.run(arrays, timings)

    def plan(self, inputs: Mapping[str, Expr]) -> None:
        """Nothing can be planned before a run."""

    def graphs(self) -> list[Sequence[Expr]]:
        return self._last.graphs() if self._last else [self._written]

    def __repr__(self) -> str:
        return repr(self._last) if self._last else listing(self._written, {}, Planner(self._options.target))


def _ready_subgraphs(outputs: Sequence[Expr]) -> list[Expr]:
    return [node for node in in_order(outputs) if node.op == "subgraph" and stages.is_ready(node)]


def program_of(written: Sequence[Expr], options: Options) -> Program:
    if subgraphs := _ready_subgraphs(written):
        return Branching(written, subgraphs, options)
    cut = stages.split(written)
    return Staged(cut, options) if cut else Whole(written, options)
