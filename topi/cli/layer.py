"""An operator's call, as the command line describes it."""

import argparse
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import topi
from topi.cli.common import attribute, shape

# The usual kinds of layer: input channels, output channels, image, kernel, stride, groups.
TYPICAL = {
    "stem": (3, 64, 224, 7, 2, 1),
    "3x3": (64, 64, 56, 3, 1, 1),
    "strided 3x3": (128, 128, 56, 3, 2, 1),
    "1x1": (256, 64, 56, 1, 1, 1),
    "depthwise": (144, 144, 56, 3, 1, 144),
    "grouped": (128, 128, 56, 3, 1, 32),
}


class Layer(NamedTuple):
    op: str
    operands: list[Any]
    attrs: dict[str, Any]

    @property
    def has_weight(self) -> bool:
        from topi.core.conv_attributes import CONVOLUTIONS

        return self.op in CONVOLUTIONS

    @property
    def arguments(self) -> list[Any]:
        return [self.operands] if self.op == "concatenate" else self.operands

    def explain(self, prepared: bool) -> Any:
        if prepared and self.has_weight:
            return topi.prepare(self.op, self.operands[1], **self.attrs).explain(self.operands[0])
        return topi.explain(self.op, *self.arguments, **self.attrs)

    def runner(self, prepared: bool) -> Callable[[], Any]:
        if prepared and self.has_weight:
            return partial(topi.prepare(self.op, self.operands[1], **self.attrs), self.operands[0])
        return partial(operator.attrgetter(self.op)(topi), *self.arguments, **self.attrs)


def add_layer_arguments(parser: argparse.ArgumentParser, optional: bool = False, or_model: bool = False) -> None:
    add, name = parser.add_argument, "OPERATOR" + "|MODEL.onnx" * or_model
    add("op", nargs="?" if optional else None, metavar=name, help="conv2d, dense, qnn.conv2d, max_pool2d, ...")
    add("--data", type=shape, action="append", metavar="SHAPE", help="such as 1,64,56,56; once for each operand")
    add("--weight", type=shape, metavar="SHAPE", help="of a convolution or dense, such as 64,64,3,3")
    add("--dtype", help="of the data; default: float32, or uint8 for qnn")
    add("--weight-dtype", metavar="DTYPE", help="default: int8 for 8-bit data, and else the data's")
    add("-a", "--attr", type=attribute, action="append", default=[], metavar="NAME=VALUE", help="such as padding=1")


def sample(extents: Any, dtype: Any) -> Any:
    """Small whole numbers that are not negative, which every type holds."""
    import numpy as np

    from topi.core.capacity import check_room
    from topi.core.dtypes import check_numeric

    check_numeric("an operand", dtype := np.dtype(dtype))
    check_room("an operand", extents, dtype)
    return np.random.default_rng(0).integers(0, 4, extents, np.uint8).astype(dtype)


def _operands(data_shapes: list[Any], weight_shape: Any, dtype: str, weight_dtype: str | None = None) -> list[Any]:
    data = [sample(each, dtype) for each in data_shapes]
    weight_dtype = weight_dtype or ("int8" if data[0].itemsize == 1 else dtype)
    return [*data, sample(weight_shape, weight_dtype)] if weight_shape else data


def given_layer(arguments: argparse.Namespace) -> Layer:
    from topi.core.families import check_operator

    if arguments.op is None:
        raise ValueError("name the operator that these options describe, such as conv2d")
    check_operator(arguments.op)
    layer, data = Layer(arguments.op, [], dict(arguments.attr)), arguments.data or []
    if layer.has_weight and (len(data) != 1 or not arguments.weight):
        raise ValueError(f"{layer.op} needs one --data and one --weight")
    if not layer.has_weight and (not data or arguments.weight):
        raise ValueError(f"{layer.op} needs a --data for each operand, and takes no --weight")
    quantized = layer.op.startswith("qnn.") and layer.op != "qnn.quantize"
    dtype = arguments.dtype or ("uint8" if quantized else "float32")
    return layer._replace(operands=_operands(data, arguments.weight, dtype, arguments.weight_dtype))


def describes_a_layer(arguments: argparse.Namespace) -> bool:
    return bool(arguments.op or arguments.data or arguments.weight or arguments.attr or arguments.weight_dtype)


def typical_layer(sizes: tuple[int, ...], layout: str, dtype: str, **attrs: Any) -> Layer:
    """`sizes` is a row like those of `TYPICAL`. 8-bit data is requantised."""
    inputs, outputs, size, kernel, stride, groups = sizes
    data_shape = topi.Layout("NCHW").map_shape((1, inputs, size, size), layout)
    operands = _operands([data_shape], (outputs, inputs // groups, kernel, kernel), dtype)
    attrs |= {"strides": stride, "padding": kernel // 2, "groups": groups, "data_layout": layout}
    attrs |= {"kernel_layout": "OIHW", "sizes": {"N": 1, "C": inputs, "H": size, "W": size}}
    if operands[0].itemsize > 1:
        return Layer("conv2d", operands, attrs)
    attrs |= {"input_scale": 1, "kernel_scale": 1, "output_scale": 64, "out_dtype": dtype}
    return Layer("qnn.conv2d", operands, attrs)
