"""Sample calls of every operator, for the tests of what holds for them all. Between them they reach every kernel."""

import functools
import itertools
import operator
from typing import NamedTuple

import numpy as np

import topi
from tests.cases import Case, integers
from tests.forms import each_array
from tests.operators import laid_out
from topi.core.conv_attributes import CONVOLUTIONS
from topi.core.families import FAMILIES

OPERATORS = [*CONVOLUTIONS, *FAMILIES]
REQUANTIZING = {"input_zero_point": 3, "input_scale": 0.5, "output_scale": 2, "output_zero_point": 7}
# Input channels, output channels, kernel, and attributes.
_LAYERS = [
    (3, 5, 4, {"strides": 2}),
    (21, 19, 1, {}),
    (16, 32, 1, {"strides": 2}),
    (23, 19, 3, {}),
    (21, 21, 3, {"groups": 21}),
    (11, 22, 2, {"groups": 11, "strides": 2}),
    (20, 20, 2, {"groups": 5}),
]


class Sample(NamedTuple):
    op: str
    operands: tuple
    attrs: dict

    def __call__(self, *operands, **attrs):
        return operator.attrgetter(self.op)(topi)(*(operands or self.operands), **{**self.attrs, **attrs})

    def explain(self, **attrs):
        return topi.explain(self.op, *self.operands, **self.attrs, **attrs)

    def with_arrays(self, change):
        changed = functools.partial(each_array, change)
        return Sample(self.op, tuple(map(changed, self.operands)), {k: changed(v) for k, v in self.attrs.items()})

    def in_a_graph(self):
        """The expression, with the first operand as its variable; and the inputs."""
        joins = self.op == "concatenate"
        data = self.operands[0][0] if joins else self.operands[0]
        x = topi.graph.var("x", data.shape, data.dtype)
        first = [x, *self.operands[0][1:]] if joins else x
        return operator.attrgetter(self.op)(topi.graph)(first, *self.operands[1:], **self.attrs), {"x": data}


def _layouts(space):
    return [f"NC{space}", f"N{space}C", f"NC{space}8c", f"{space}CN"]


def _convolutions(op):
    space, transposed, quantized = CONVOLUTIONS[op]
    size = {0: (), 1: (75,), 2: (17, 19), 3: (3, 5, 11)}[len(space)]
    for dtype, layout in itertools.product(["int8"] if quantized else ["float32", "int8"], _layouts(space)):
        for inputs, outputs, kernel, attrs in _LAYERS if space else [(37, 21, 0, {}), (8, 70, 0, {})]:
            if space:
                attrs = {**attrs, "data_layout": layout, "padding": kernel // 2}
                case = Case(2, inputs, outputs, size, (kernel,) * len(space), dtype, transposed, True, not quantized)
                case.attrs = attrs
                operands, attrs = case.arguments()
            else:
                data = laid_out(integers((11, inputs), dtype), "NC", layout)
                operands = data, integers((outputs, inputs), dtype), integers((outputs,), dtype)
                attrs = {"data_layout": layout, "sizes": {"C": inputs}}
            if quantized:
                attrs |= REQUANTIZING | {"kernel_scale": np.linspace(0.1, 1, outputs), "out_dtype": "uint8"}
            yield Sample(op, operands, attrs)
    if len(space) == 3:  # the sliding kernel takes only an image with no depth
        yield Sample(op, *Case(2, 5, 5, (1, 9, 11), (1, 3, 2), transposed=transposed, attrs={"groups": 5}).arguments())


def _arguments(op, data, layout, sizes):
    """Those after the data."""
    name, held, vector = op.split("_pool")[0], {"layout": layout, "sizes": sizes}, integers((sizes["C"],)) + 5
    by_name = {"layouts": (layout, "C"), "sizes": sizes}
    if "pool" in op:
        held |= REQUANTIZING if name in ("qnn.avg", "qnn.global_avg") else {}
        window = {"adaptive": {"output_size": 1 if layout.endswith("8c") else 4}, "global": {}}.get(
            name.removeprefix("qnn.").split("_")[0]
        )
        return (), held | ({"pool_size": 3, "strides": 2, "padding": 1} if window is None else window)
    return {
        **dict.fromkeys(["add", "subtract", "multiply", "divide", "maximum", "minimum"], ((vector,), by_name)),
        **dict.fromkeys(["sum", "mean", "max", "min", "softmax", "log_softmax"], ((), held | {"axis": "C"})),
        "bias_add": ((vector,), held),
        "batch_norm": ((vector,) * 4, held),
        "clip": ((), held | {"a_min": -1, "a_max": 2.5}),
        "resize2d": ((), held | {"size": (11, 40)}),
        "upsampling": ((), held | {"scale_h": 2, "scale_w": 3}),
        "pad": ((), held | {"pad_width": {"C": (1, 2), "W": 3}, "pad_mode": "reflect"}),
        "concatenate": ((), held | {"axis": "C"}),
        "layout_transform": ((), {"src_layout": layout, "dst_layout": "NHCW16c", "sizes": sizes}),
        "qnn.quantize": ((), held | {"output_scale": vector, "axis": "C"}),
        "qnn.dequantize": ((), held | {"input_scale": 0.5, "input_zero_point": 3}),
        "qnn.requantize": ((), held | REQUANTIZING),
        "qnn.add": ((vector.astype(data.dtype), 0.5, 1, 0.25, 2, 2, 3), by_name),
    }.get(op, ((), held))


def _others(op):
    space = "DHW"[-int(op[-2]) :] if "pool" in op else "HW"
    dtype = "uint8" if op.startswith("qnn.") and op != "qnn.quantize" else "float32"
    for channels, layout in itertools.product([21, 3], [*_layouts(space), f"N{space}C4w"]):
        sizes = {"N": 2, "C": channels, **dict(zip(space[::-1], (19, 17, 5), strict=False))}
        data = laid_out(integers([sizes[axis] for axis in "NC" + space], dtype), "NC" + space, layout)
        others, attrs = _arguments(op, data, layout, sizes)
        yield Sample(op, ([data, data[::-1].copy()] if op == "concatenate" else data, *others), attrs)


def _products(op):
    for (rows, columns, depth), flags in itertools.product([(13, 37, 21), (1, 5, 70)], [(0, 1), (0, 0), (1, 0)]):
        a, b = (2, rows, depth), (2, columns, depth)
        operands = integers(a).swapaxes(1, 1 + flags[0]).copy(), integers(b).swapaxes(1, 2 - flags[1]).copy()
        yield Sample(op, operands, {"transpose_a": bool(flags[0]), "transpose_b": bool(flags[1])})


def samples(op):
    return (_convolutions if op in CONVOLUTIONS else _products if op == "batch_matmul" else _others)(op)


def first_sample(op):
    return next(samples(op))
