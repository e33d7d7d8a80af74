"""What every direct call does."""

from typing import Any

from numpy.typing import ArrayLike

from topi.core.arrays import Array, as_array, check_result
from topi.core.conv_attributes import ConvAttributes, conv_attributes
from topi.core.errors import Checking, ShapeError
from topi.core.layout import Layout
from topi.core.target import check_runnable
from topi.core.workload import Workload, one_shot_workload
from topi.kernels.conv import FAMILIES
from topi.nn.bound import Bound, schedule_binder
from topi.schedules import Schedule, Winograd, choice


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
    **attrs: Any,
) -> Array:
    with Checking(name):
        attrs.update(strides=stride, padding=padding, dilation=dilation, out_dtype=out_dtype)
        # These are TOPI's direct convolutions, and they have no precision= to say so with.
        checked = conv_attributes(op, **attrs, precision="default" if isinstance(schedule, Winograd) else "high")
        data, kernel = as_array("data", data), as_array("kernel", kernel)
        if depthwise:
            checked = _one_group_a_channel(checked, data, kernel)
        workload = one_shot_workload(checked, data, kernel)
        check_runnable(workload.target)
        check_result(None, workload.out_shape, workload.out_dtype)
        if checked.padding == "SAME":
            _check_same_is_unambiguous(workload)
        if schedule is None:
            schedule = choice.best(workload).schedule
        elif type(schedule) not in FAMILIES:
            raise TypeError(f"schedule must be one of the kinds in topi.schedules, not {schedule!r}")
        return Bound(schedule_binder(workload, schedule), kernel, None, {}).run(data, None, None)


def channel_blocks(name: str, layout: str | Layout, out_layout: str | Layout) -> tuple[int, int]:
    with Checking(name):
        return Layout(layout).factor_of("C"), Layout(out_layout).factor_of("C")


def _one_group_a_channel(attrs: ConvAttributes, data: Array, kernel: Array) -> ConvAttributes:
    """A plain kernel is (channels, multiplier) in O and I; a blocked one has the output channels in O."""
    sizes = {axis: size for axis, size in attrs.sizes if axis == "C"}
    groups = max(1, attrs.data_layout.logical_shape(data.shape, sizes)["C"] or 0)
    if attrs.kernel_layout.subordinate_axes:
        return attrs._replace(groups=groups)
    extents = attrs.kernel_layout.logical_shape(kernel.shape)
    if extents["O"] != groups:
        raise ShapeError(
            f"kernel {kernel.shape} in layout {attrs.kernel_layout} must have the data's {groups} channels "
            f"as O and the channel multiplier as I, but has O = {extents['O']}"
        )
    return attrs._replace(groups=groups, channels=groups * (extents["I"] or 1))


def _check_same_is_unambiguous(workload: Workload) -> None:
    totals = [(size - 1) * spacing for size, spacing in zip(workload.kernel_size, workload.dilation, strict=True)]
    topi_padding = (*[(total + 1) // 2 for total in totals], *[total // 2 for total in totals])
    if topi_padding != workload.padding:
        raise ValueError(
            f"padding 'SAME' is ambiguous here: TVM's TOPI pads {topi_padding}, but TensorFlow and ONNX pad "
            f"{workload.padding}; pass one of the two, or 'SAME_UPPER' for the second"
        )
