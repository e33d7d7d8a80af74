"""Which passes run, and which layout they aim for."""

from collections.abc import Callable, Mapping, Sequence

from topi.core.layout import Layout
from topi.core.target import Target
from topi.graph import terms
from topi.graph.deferred import operator_of, terms_of
from topi.graph.expr import Expr, var
from topi.graph.extents import Extents, reshape_cuts
from topi.graph.nodes import byte_count, geometry_of, is_convolution, rebuild, substitute, workload_of
from topi.graph.passes.chains import run_in_bands
from topi.graph.passes.excitation import fold_channel_scales
from topi.graph.passes.folding import as_arithmetic, as_dense, as_padding, fold_constants
from topi.graph.passes.formulas import join_formulas
from topi.graph.passes.fusion import fuse
from topi.graph.passes.layouts import alter_layouts
from topi.graph.patterns import fused_operator
from topi.graph.shaping import ANNOTATIONS
from topi.graph.walks import in_order, rewrite
from topi.schedules import records
from topi.schedules.cost.common import layout_transform_cycles
from topi.strategy import registry, selection
from topi.strategy.operators import DEFINED

# A network has this many layers whose channels fill the vectors, and they are this share of all its layers.
_LEAST_LAYERS, _LEAST_CHANNELS, _WIDE_SHARE = 8, 16, 0.75


def with_precision(outputs: Sequence[Expr], precision: str) -> list[Expr]:
    """Give the precision to every operator that takes one and names none."""

    def rule(node: Expr, operands: dict[str, Expr]) -> Expr:
        takes_one = node.op == "subgraph" or (node.op in DEFINED and "precision" in DEFINED[node.op].defaults)
        if takes_one and "precision" not in node.attrs:
            return rebuild(node, operands, precision=precision)
        return rebuild(node, operands)

    return list(outputs) if precision == "default" else rewrite(outputs, rule)


def detach(written: Sequence[Expr], level: int) -> tuple[list[Expr], dict[Expr, Expr]]:
    """Return the graph that the passes work on, and the term that each of its extra variables stands in for.

    Planning checks shapes and evaluates terms on the graph as it was written. Here the checks, and the terms' hold on
    the tensors that they measure, would only keep operators from fusing. Patterns and the cuts of reshapes
    are found first, since that takes the symbolic shapes.
    """
    stand_ins, extents = dict[Expr, Expr](), Extents()

    def replacement(node: Expr) -> Expr | None:
        if operator_of(node) in ANNOTATIONS:
            return node.operands["data"]
        if level >= 2 and (fused := fused_operator(node, extents)):
            return fused
        if operator_of(node) == "reshape" and None in node.shape and "cuts" not in node.attrs:
            cuts = reshape_cuts(extents.shape_of(node.operands["data"]), extents.shape_of(node))
            return Expr(node.op, node.shape, node.dtype, node.operands, {**node.attrs, "cuts": cuts})
        own = {name: term for name, term in terms_of(node).items() if term.op != "var"}
        for term in own.values():
            stand_ins.setdefault(term, var(terms.text(term), (), term.dtype))
        return rebuild(node, {**node.operands, **{name: stand_ins[x] for name, x in own.items()}}) if own else None

    return substitute(written, replacement), {each: term for term, each in stand_ins.items()}


def _sort_key(known: Mapping[Expr, Expr], target: Target) -> tuple[int, float]:
    """Return a key that prefers the graph with more user-registered implementations, and then the faster one."""
    registered, cycles = 0, 0.0
    for node in known.values():
        if node.op == "layout_transform":
            cycles += layout_transform_cycles(byte_count(node), target)
        elif node.op in DEFINED and all(node.shape):
            cost = selection.cycles(workload_of(node, target))
            registered += 1 if cost is None else 0  # A registered implementation has no estimate.
            cycles += cost or 0
    return -registered, cycles


def _is_a_network(convolutions: Sequence[Expr]) -> bool:
    """Return whether channels-last is sure to win. Estimating both layouts would be a fifth of a warm start."""
    shapes = [geometry_of(node).details.shape for node in convolutions if node.op in ("conv2d", "qnn.conv2d")]
    wide = sum(min(shape.data["C"] or 0, shape.out["C"] or 0) >= _LEAST_CHANNELS for shape in shapes)
    return wide >= max(_LEAST_LAYERS, _WIDE_SHARE * len(convolutions))


def optimise(
    outputs: Sequence[Expr],
    level: int,
    layout: Layout | None,
    target: Target,
    typical: Callable[[Sequence[Expr]], Mapping[Expr, Expr]],
) -> list[Expr]:
    """Rewrite a detached graph. `typical` specialises one for usual inputs, so that its cost can be estimated."""
    if level == 0:
        return list(outputs)
    outputs = rewrite(rewrite(fold_constants(outputs), as_arithmetic), as_dense)
    if level >= 2:
        outputs = join_formulas(fuse(rewrite(outputs, as_padding)))
    if layout:
        return fold_constants(alter_layouts(outputs, [layout]))
    if level < 3:
        return list(outputs)
    convolutions = [node for node in in_order(outputs) if is_convolution(node)]
    options = [[Layout("NWC"), Layout("NHWC"), Layout("NDHWC")], []] if convolutions else [[]]
    if _is_a_network(convolutions) and not registry.registered and records.current().is_empty:
        options.pop()
    graphs = [fold_constants(alter_layouts(outputs, layouts)) for layouts in options]
    return graphs[0] if len(graphs) == 1 else min(graphs, key=lambda option: _sort_key(typical(option), target))


def optimise_for_shapes(outputs: Sequence[Expr], level: int, target: Target) -> list[Expr]:
    """Run the passes that save memory traffic. They need every extent, so they run for each set of input shapes."""
    return run_in_bands(fold_channel_scales(outputs, target), target) if level >= 2 else list(outputs)
