"""The pass that holds tensors in other layouts than the user wrote.

Each of the user's tensors becomes a `Held`. Its axes are the positions in the user's shape, whatever
any operator calls them, so broadcasting keeps the meaning that it had. An operator follows its
operands' layout if it can, and else gets them back as they were written. A transform is made only
when it is asked for, and from the layout that a tensor was produced in, so none undoes another.
"""

import math
import string
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from topi.core.conv_attributes import CONVOLUTIONS
from topi.core.families import FAMILIES
from topi.core.layout import Layout, is_named, plain_layout
from topi.core.shapes.copies import pad_widths
from topi.graph import shaping
from topi.graph.expr import Expr, rewritten
from topi.graph.nodes import attributes_of, geometry_of, make, remade, reshaped

_USUAL_NAMES = {2: "NC", 3: "NCW", 4: "NCHW", 5: "NCDHW"}


class Held(NamedTuple):
    """`expr` is the user's tensor of this `shape`, in `layout`. `names` has a letter for each of its dimensions."""

    expr: Expr
    shape: tuple
    names: str = ""
    layout: Layout | None = None  # None if it is as written

    def layout_as(self, names: str) -> Layout:
        return Layout(names).transform_like(self.names, self.layout) if self.layout else plain_layout(names)


def _sizes(layout: Layout | None, names: str, shape: tuple) -> dict[str, int]:
    """The logical extents of the axes whose last block is partial."""
    pairs = zip(names, shape, strict=True) if layout else ()
    return {axis: extent for axis, extent in pairs if extent and layout and extent % layout.factor_of(axis)}


def _can_hold(layout: Layout, names: str, shape: tuple) -> bool:
    return all(extent or layout.factor_of(axis) == 1 for axis, extent in zip(names, shape, strict=True))


def _held(expr: Expr, node: Expr, names: str, layout: Layout) -> Held:
    return Held(expr, node.shape, names, layout) if names and layout != names else Held(expr, node.shape)


def _names(rank: int) -> str:
    return _USUAL_NAMES.get(rank, string.ascii_uppercase[:rank])


def _groups(before: tuple, after: tuple) -> list[tuple[range, range]] | None:
    """A reshape as runs of dimensions that become other runs. Only a leading extent may be unknown."""
    start = int(before[:1] == after[:1] == (None,))
    known = before[start:], after[start:]
    if not (known[0] and known[1] and all(known[0] + known[1])) or math.prod(known[0]) != math.prod(known[1]):
        return None
    cuts = [(0, 0), (1, 1)][: 1 + start]
    for i in range(start + 1, len(before)):
        for j in range(cuts[-1][1] + 1, len(after)):
            if math.prod(before[start:i]) == math.prod(after[start:j]):
                cuts.append((i, j))
                break
    ends = [*cuts[1:], (len(before), len(after))]
    return [(range(i, k), range(j, m)) for (i, j), (k, m) in zip(cuts, ends, strict=True)]


class _Alteration:
    def __init__(self, wanted: Callable[[str], Layout | None]) -> None:
        self._wanted = wanted
        self._transforms: dict[tuple, Expr] = {}

    def moved(self, held: Held, names: str, layout: Layout) -> Expr:
        """The tensor in a layout of `names`."""
        source = held.layout_as(names)
        if source == layout:
            return held.expr
        letters = string.ascii_uppercase[: len(names)]
        key = held.expr, held.shape, *[Layout(letters).transform_like(names, each) for each in (source, layout)]
        if key not in self._transforms:
            attrs = {"src_layout": source, "dst_layout": layout, "sizes": _sizes(source, names, held.shape), "fill": 0}
            moved = make("layout_transform", {"data": held.expr}, attrs)
            orders = [
                [str(dim) for dim, n in zip(x.dimensions, y.shape, strict=True) if n != 1]
                for x, y in [(source, held.expr), (layout, moved)]
            ]
            same_memory = orders[0] == orders[1] and not source.subordinate_axes + layout.subordinate_axes
            self._transforms[key] = (
                reshaped(held.expr, *moved.shape)
                if same_memory and moved.shape.count(None) < 2 and 0 not in moved.shape
                else moved
            )
        return self._transforms[key]

    def restored(self, held: Held) -> Expr:
        return self.moved(held, held.names, Layout(held.names)) if held.layout else held.expr

    def rule(self, node: Expr, operands: dict[str, Held]) -> Held:
        altered = None
        if node.op in CONVOLUTIONS:
            altered = self._convolution(node, operands)
        elif node.op == "transpose" and 0 < len(node.shape) <= len(string.ascii_uppercase):
            altered = _transposed(node, operands["data"])
        elif any(held.layout for held in operands.values()):
            family = (
                FAMILIES[node.op].layout_rule
                if node.op in FAMILIES
                else "reshape"
                if node.op in shaping.RESHAPES
                else node.op
            )
            altered = getattr(self, f"_{family}")(node, operands) if family else None
        return altered or Held(remade(node, {name: self.restored(held) for name, held in operands.items()}), node.shape)

    def _convolution(self, node: Expr, operands: dict[str, Held]) -> Held | None:
        attrs, data = attributes_of(node), operands["data"]
        layout, names, out_names = self._wanted(attrs.space), attrs.data_layout.name, attrs.out_layout.name
        if not layout or attrs.data_layout.subordinate_axes or attrs.out_layout.subordinate_axes:
            return None
        if not (_can_hold(layout, names, data.shape) and _can_hold(layout, out_names, node.shape)):
            return None
        moves = {"data": (names, layout), "residual": (out_names, layout)}
        new = {
            name: self.moved(held, *moves[name]) if name in moves else self.restored(held)
            for name, held in operands.items()
        }
        sizes = dict(attrs.sizes) | _sizes(layout, names, data.shape)
        layouts = {"data_layout": layout, "kernel_layout": attrs.kernel_layout, "out_layout": layout}
        return _held(remade(node, new, **layouts, sizes=sizes), node, out_names, layout)

    def _lined_up(self, held: Held, leader: Held, shape: tuple) -> tuple[Expr, Layout | None, dict[str, int]]:
        """An operand is read where it lies; but one as large as the result is first given the leader's layout."""
        assert leader.layout
        names = leader.names[len(leader.names) - len(held.shape) :]
        if held.shape == shape:
            return self.moved(held, names, leader.layout), leader.layout, _sizes(leader.layout, names, shape)
        layout = held.layout_as(names) if names else None
        return held.expr, layout, _sizes(layout, names, held.shape)

    def _broadcast(self, node: Expr, operands: dict[str, Held]) -> Held | None:
        whole = [held for held in operands.values() if held.layout and len(held.shape) == len(node.shape)]
        if node.attrs.get("layouts") is not None or not whole:
            return None
        leader = max(whole, key=lambda held: held.shape == node.shape)
        if not leader.layout or not _can_hold(leader.layout, leader.names, node.shape):
            return None
        exprs, layouts, sizes = zip(
            *[self._lined_up(held, leader, node.shape) for held in operands.values()], strict=True
        )
        new = remade(
            node, dict(zip(operands, exprs, strict=True)), layouts=layouts, out_layout=leader.layout, sizes=sizes
        )
        return _held(new, node, leader.names, leader.layout)

    def _by_axis(self, node: Expr, operands: dict[str, Held]) -> Held | None:
        """For an operator with `layout=`, whose first operand is the data and whose others are vectors."""
        (name, data), *vectors = operands.items()
        found = geometry_of(node)
        own = found.inputs[0].layout
        if own.subordinate_axes or not data.layout:
            return None
        names = own.name if is_named(own) else data.names
        letters, layout = dict(zip(own.primal_axes, names, strict=True)), data.layout_as(names)
        changes: dict[str, Any] = {"layout": layout, "sizes": _sizes(layout, names, data.shape)}
        if "axis" in node.attrs:
            axes = (
                found.inputs[1].layout.name
                if vectors
                else getattr(found.details, "axes", None) or getattr(found.details, "axis", ())
            )
            changes["axis"] = "".join(letters[axis] for axis in axes) or (
                () if hasattr(found.details, "axes") else None
            )
        if "pad_width" in node.attrs:
            changes["pad_width"] = {
                letters[axis]: ends for axis, ends in pad_widths(found.inputs[0], node.attrs["pad_width"]).items()
            }
        new = remade(node, {name: data.expr, **{key: self.restored(held) for key, held in vectors}}, **changes)
        return _held(
            new, node, "".join(letters[axis] for axis in found.out.layout.primal_axes), geometry_of(new).out.layout
        )

    def _concatenate(self, node: Expr, operands: dict[str, Held]) -> Held | None:
        found, leader = geometry_of(node), next(held for held in operands.values() if held.layout)
        own, names = found.out.layout, leader.names
        if own.subordinate_axes or any(part.layout != own for part in found.inputs):
            return None
        if not leader.layout or not _can_hold(leader.layout, names, node.shape):
            return None
        layouts = [held.layout_as(names) for held in operands.values()]
        sizes = [_sizes(layout, names, held.shape) for layout, held in zip(layouts, operands.values(), strict=True)]
        axis = names[own.index_of(found.details.origins[0][0][0])]
        exprs = {name: held.expr for name, held in operands.items()}
        new = remade(node, exprs, axis=axis, layout=layouts, out_layout=leader.layout, sizes=sizes)
        return _held(new, node, names, leader.layout)

    def _cast(self, node: Expr, operands: dict[str, Held]) -> Held:
        return operands["data"]._replace(expr=remade(node, {"data": operands["data"].expr}))

    def _slice(self, node: Expr, operands: dict[str, Held]) -> Held | None:
        data = operands["data"]
        assert data.layout
        axes = [data.names[at] for at in shaping.slices(len(data.shape), **node.attrs)]
        if any(data.layout.factor_of(axis) > 1 for axis in axes):
            return None
        new = remade(node, {"data": data.expr}, axes=[data.layout.index_of(axis) for axis in axes])
        return _held(new, node, data.names, data.layout)

    def _reshape(self, node: Expr, operands: dict[str, Held]) -> Held | None:
        """Runs of dimensions that the reshape keeps apart stay in the order that they have in memory."""
        data, groups = operands["data"], _groups(operands["data"].shape, node.shape)
        if (
            not groups
            or not data.layout
            or data.layout.subordinate_axes
            or len(node.shape) > len(string.ascii_uppercase)
        ):
            return None
        order = data.layout.name
        groups.sort(key=lambda group: order.index(data.names[max(group[0], key=lambda at: data.shape[at] or 2)]))
        before, after = ([at for group in groups for at in group[side]] for side in (0, 1))
        moved, names = (
            self.moved(data, data.names, Layout("".join(data.names[at] for at in before))),
            _names(len(node.shape)),
        )
        return _held(
            reshaped(moved, *[node.shape[at] for at in after]), node, names, Layout("".join(names[at] for at in after))
        )


def _transposed(node: Expr, data: Held) -> Held:
    """It moves nothing: the same letters stand in another order."""
    names = data.names if data.layout else _names(len(data.shape))
    order = shaping.positions("axes", node.attrs["axes"], len(names))
    return _held(data.expr, node, "".join(names[at] for at in order), data.layout_as(names))


def alter_layouts(outputs: Sequence[Expr], wanted: Callable[[str], Layout | None]) -> list[Expr]:
    """`wanted(space)` is the layout for convolutions over these axes, or None to leave them."""
    alteration = _Alteration(wanted)
    return [alteration.restored(held) for held in rewritten(outputs, alteration.rule)]
