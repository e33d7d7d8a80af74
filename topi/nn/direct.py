"""The code that the direct calls share. It binds a built-in implementation, and ignores tuning records."""

from dataclasses import replace
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from topi.core.arrays import Array, as_array
from topi.core.attributes import none_if_empty
from topi.core.caching import BoundedCache, cache_key
from topi.core.errors import Checking, LayoutError, ShapeError
from topi.core.layout import Layout
from topi.core.target import INSTRUCTION_SETS, Target, target_setting
from topi.core.workload import Workload
from topi.kernels.conv.plan import FAMILIES
from topi.ops.conv_attributes import ConvAttributes, conv_attributes
from topi.schedules import OverlapSave, ScaledInt16, Schedule, Winograd, WinogradInt16
from topi.schedules.filters import FilterSchedule
from topi.strategy import registry
from topi.strategy.binding import Bound
from topi.strategy.dispatch import check_can_run, one_shot_workload
from topi.strategy.operators import find_operator
from topi.strategy.selection import Choice, by_priority, first_that_applies

_bound_calls: BoundedCache[Bound] = BoundedCache(512)
_PRECISIONS: dict[type, str] = {Winograd: "default", OverlapSave: "default", WinogradInt16: "fast", ScaledInt16: "fast"}


class Kernels(NamedTuple):
    """The rows that a call is bound to. The first that applies gives its schedule."""

    target: str  # It makes the schedule on a CPU of another family.
    rows: tuple[str, ...]


def run_direct(
    name: str,
    data: ArrayLike,
    kernel: ArrayLike,
    stride: Any,
    padding: Any,
    dilation: Any,
    out_dtype: Any,
    schedule: Schedule | None,
    op: str = "conv2d",
    depthwise: bool = False,
    kernels: Kernels | None = None,
    **attrs: Any,
) -> Array:
    with Checking(name):
        attrs.update(strides=stride, padding=padding, dilation=dilation, out_dtype=out_dtype)
        data, kernel = as_array("data", data), as_array("kernel", kernel)
        array_types = data.shape, data.dtype, kernel.shape, kernel.dtype
        key = (
            op,
            depthwise,
            kernels,
            cache_key((attrs, schedule)),
            target_setting(),
            registry.table_version,
            array_types,
        )
        bound = _bound_calls.get_or_make(key, lambda: _bind(op, data, kernel, attrs, schedule, depthwise, kernels))
        return bound.run([data, kernel, None, None])


def _bind(
    op: str, data: Array, kernel: Array, attrs: dict[str, Any], schedule: Any, depthwise: bool, kernels: Kernels | None
) -> Bound:
    # TOPI's functions have no `precision` argument, so they sum floats directly unless the schedule says otherwise.
    attrs["precision"] = _PRECISIONS.get(type(schedule), "high")
    checked = conv_attributes(op, **attrs)
    if depthwise:
        attrs |= _depthwise_attrs(checked, data, kernel)
    workload = one_shot_workload(find_operator(op), {"data": data, "weight": kernel}, attrs)
    check_can_run(workload, None)
    if checked.padding == "SAME":
        _check_same_is_unambiguous(workload)
    if schedule is not None and type(schedule) not in FAMILIES and not isinstance(schedule, FilterSchedule):
        raise TypeError(f"schedule must be one of the kinds in topi.schedules, not {schedule!r}")
    choice = _bound_choice(workload, kernels) if kernels else by_priority(workload, built_in=True)
    return Bound(workload, choice._replace(schedule=schedule or choice.schedule))


def _bound_choice(workload: Workload, kernels: Kernels) -> Choice:
    """Choose for the family's target. The schedule's tiles compile on any CPU, which uses its own dot product."""
    target = Target(kernels.target)
    if INSTRUCTION_SETS[target.name].family not in workload.target.keys:
        workload = replace(workload, target=target)
    return first_that_applies(workload, kernels.rows)


def blocked_attrs(
    name: str, data: ArrayLike, kernel: ArrayLike, layout: Any, out_layout: Any, sizes: Any
) -> dict[str, Any]:
    """Return the attributes of a call whose kernel is OIHW{i}i{o}o."""
    layout, out_layout = blocked_layouts(name, data, kernel, layout, out_layout)
    kernel_layout = f"OIHW{layout.factor_of('C')}i{out_layout.factor_of('C')}o"
    return {"data_layout": layout, "kernel_layout": kernel_layout, "out_layout": out_layout, "sizes": sizes}


def blocked_int8_attrs(
    name: str, data: ArrayLike, kernel: ArrayLike, layout: Any, out_layout: Any, sizes: Any
) -> dict[str, Any]:
    """Return the attributes of a call whose kernel is OIHW{i/4}i{o}o4i."""
    layout, out_layout = blocked_layouts(name, data, kernel, layout, out_layout, output_block_axis=-2)
    if layout.factor_of("C") % 4:
        raise LayoutError(f"{name}: layout {layout} must block the channels by a multiple of 4")
    kernel_layout = f"OIHW{layout.factor_of('C') // 4}i{out_layout.factor_of('C')}o4i"
    return {"data_layout": layout, "kernel_layout": kernel_layout, "out_layout": out_layout, "sizes": sizes}


def blocked_layouts(
    name: str, data: ArrayLike, kernel: ArrayLike, layout: Any, out_layout: Any, output_block_axis: int = -1
) -> tuple[Layout, Layout]:
    """Return the layouts of the data and the result. As in TOPI, one that is None takes its block from an array."""

    def layout_of(given: Any, operand: str, array: ArrayLike, rank: int, axis: int) -> Layout:
        if none_if_empty(given) is not None:
            return Layout(given)
        if len(shape := as_array(operand, array).shape) != rank or not shape[axis]:
            raise ShapeError(f"{operand} has shape {shape}, but must be blocked, with {rank} dimensions")
        return Layout(f"NCHW{shape[axis]}c")

    with Checking(name):
        layout = layout_of(layout, "data", data, rank=5, axis=-1)
        out_layout = layout_of(out_layout, "kernel", kernel, rank=5 - output_block_axis, axis=output_block_axis)
        layout.factor_of("C")  # These raise an error if a layout has no channel axis.
        out_layout.factor_of("C")
        return layout, out_layout


def _depthwise_attrs(attrs: ConvAttributes, data: Array, kernel: Array) -> dict[str, int]:
    """Give each channel its own group. A plain kernel has the multiplier in I; a blocked one has all outputs in O."""
    sizes = {axis: size for axis, size in attrs.sizes if axis == "C"}
    groups = max(1, attrs.data_layout.logical_shape(data.shape, sizes)["C"] or 0)
    if attrs.kernel_layout.subordinate_axes:
        return {"groups": groups}
    extents = attrs.kernel_layout.logical_shape(kernel.shape)
    if extents["O"] != groups:
        raise ShapeError(
            f"kernel {kernel.shape} in layout {attrs.kernel_layout} must have the data's {groups} channels "
            f"as O and the channel multiplier as I, but has O = {extents['O']}"
        )
    return {"groups": groups, "channels": groups * (extents["I"] or 1)}


def _check_same_is_unambiguous(workload: Workload) -> None:
    totals = [(size - 1) * spacing for size, spacing in zip(workload.kernel_size, workload.dilation, strict=True)]
    topi_padding = (*[(total + 1) // 2 for total in totals], *[total // 2 for total in totals])
    if topi_padding != workload.padding:
        raise ValueError(
            f"padding 'SAME' is ambiguous here: TVM's TOPI pads {topi_padding}, but TensorFlow and ONNX pad "
            f"{workload.padding}; pass one of the two, or 'SAME_UPPER' for the second"
        )
