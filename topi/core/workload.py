"""A convolution with every size and type known and checked."""

import math
from dataclasses import dataclass

import numpy as np

from topi.core.activation import Activation
from topi.core.attributes import Shape
from topi.core.caching import computed_once
from topi.core.layout import Layout
from topi.core.quantization import Quantization
from topi.core.target import Target
from topi.core.view import View
from topi.core.window import Window


@dataclass(frozen=True)
class Workload:
    """What conditions, schedules and implementations see of a call. It is frozen and hashable.

    Shapes are those of the arrays; channel counts and sizes are logical. `padding` is all beginnings
    and then all ends, with SAME worked out. Products are summed in `dtype`.
    """

    op: str
    data_shape: Shape
    weight_shape: Shape
    out_shape: Shape
    data_layout: Layout
    kernel_layout: Layout
    out_layout: Layout
    data_dtype: np.dtype
    weight_dtype: np.dtype
    dtype: np.dtype
    out_dtype: np.dtype
    batch: int
    in_channels: int
    out_channels: int
    groups: int
    in_size: Shape
    kernel_size: Shape
    out_size: Shape
    strides: Shape
    padding: Shape
    dilation: Shape
    output_padding: Shape
    multiplier_form: bool  # the weight's O is the input channel and its I the channel multiplier
    activation: Activation | None  # in topi.qnn, its bounds are in the result's integers, less the zero point
    precision: str
    quantization: Quantization  # all zero points are 0 outside topi.qnn
    target: Target
    prepared: bool  # whether packing the weight is paid once, or at every call
    # The caller's axes before the features, if a dense layer's data is no matrix. The shapes above flatten them.
    batch_shape: Shape | None = None
    residual_dtype: np.dtype | None = None  # None if the call has no residual
    # The elements from one pixel to the next, if a graph has a channels-last result written into a wider array.
    out_pitch: int | None = None
    padding_mode: str = "constant"
    # This is as in `FilterWorkload`, and holds for every channel. Only the filters of a few channels are looked at.
    structure: str = "dense"

    def __hash__(self) -> int:
        # Several caches hash every workload. These four fields are quick, and tell nearly all workloads apart.
        return hash((self.op, self.data_shape, self.weight_shape, self.out_shape))

    def __str__(self) -> str:
        return (
            f"{self.op} on {self.target}: {self.data_dtype} {self.data_layout} {self.data_shape} by "
            f"{self.weight_dtype} {self.kernel_layout} {self.weight_shape} "
            f"gives {self.out_dtype} {self.out_layout} {self.out_shape}"
        )

    @property
    def space(self) -> str:
        return "DHW"[3 - len(self.in_size) :]

    def is_blocked(self, layout: Layout) -> bool:
        """Return whether the layout of the data or of the result is blocked by channel, as NCHW16c is."""
        return layout == f"NC{self.space}{layout.factor_of('C')}c"

    @property
    def transposed(self) -> bool:
        return self.op.endswith("_transpose")

    @property
    def results(self) -> list[tuple[Shape, np.dtype]]:
        """The shape and the type of each array that the caller gets."""
        shape = self.out_shape if self.batch_shape is None else (*self.batch_shape, self.out_channels)
        return [(shape, self.out_dtype)]

    @property
    def repeats_borders(self) -> bool:
        """Whether there is padding that repeats the data."""
        return self.padding_mode != "constant" and any(self.padding)

    @property
    def eight_bit(self) -> bool:
        return self.data_dtype.itemsize == self.weight_dtype.itemsize == 1 and self.dtype == np.int32

    @property
    def converts_half(self) -> bool:
        """Whether the data is float16, and is summed in float32."""
        return self.data_dtype == np.float16 and self.dtype == np.float32

    @property
    def requantizes(self) -> bool:
        return self.quantization.output_scale is not None

    @property
    def stored_dtype(self) -> np.dtype:
        """The type that a kernel writes. Any other `out_dtype` is a cast afterwards."""
        return self.out_dtype if self.requantizes else self.dtype

    @property
    def group_inputs(self) -> int:
        return self.in_channels // self.groups

    @property
    def group_outputs(self) -> int:
        return self.out_channels // self.groups

    @property
    def taps(self) -> int:
        return math.prod(self.kernel_size)

    @computed_once
    def windows(self) -> tuple[Window, ...]:
        """The windows along D, H and W. An axis that the operator lacks has a single element."""
        fields = (self.in_size, self.kernel_size, self.strides, self.dilation, self.padding, self.out_size)
        own = [Window._make((*values, self.transposed)) for values in zip(*fields, strict=False)]
        return (*[Window()] * (3 - len(own)), *own)

    @computed_once
    def data_view(self) -> View:
        return View.of(self.data_layout, self.data_shape)

    @computed_once
    def out_view(self) -> View:
        return View.of(self.out_layout, (*self.out_shape[:-1], self.out_pitch or self.out_shape[-1]))

    @property
    def data_extents(self) -> dict[str, int]:
        return {"N": self.batch, "C": self.in_channels, **dict(zip(self.space, self.in_size, strict=True))}

    @property
    def out_extents(self) -> dict[str, int]:
        return {"N": self.batch, "C": self.out_channels, **dict(zip(self.space, self.out_size, strict=True))}

    @property
    def weight_extents(self) -> dict[str, int]:
        outputs, inputs = self.out_channels, self.group_inputs
        if self.multiplier_form:
            outputs, inputs = self.groups, self.group_outputs
        elif self.transposed:
            outputs, inputs = self.group_outputs, self.in_channels
        return {"O": outputs, "I": inputs, **dict(zip(self.space, self.kernel_size, strict=True))}
