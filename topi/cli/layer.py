"""The arguments that describe a layer."""

import argparse
import ast
import re
from typing import Any


def shape(text: str) -> tuple[int, ...]:
    extents = re.split(r"\s*[,xX]\s*|\s+", text.strip("()[] ,"))
    if not all(extent.isdecimal() for extent in extents):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape such as 1,64,56,56")
    return tuple(map(int, extents))


def attribute(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, such as padding=1")
    try:
        return name.strip(), ast.literal_eval(value.strip())
    except (SyntaxError, ValueError):
        return name.strip(), value.strip()


def add_layer_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("op", help="conv2d, conv2d_transpose, dense, qnn.conv2d, ...")
    add("--data", type=shape, required=True, metavar="SHAPE", help="such as 1,64,56,56")
    add("--weight", type=shape, required=True, metavar="SHAPE", help="such as 64,64,3,3")
    add("--dtype", help="of the data; default: float32, or uint8 for qnn")
    add("--weight-dtype", help="default: int8 for 8-bit data, and else the data's")
    add(
        "-a",
        "--attr",
        type=attribute,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="repeatable: -a padding=1 -a data_layout=NHWC",
    )


def layer_operands(arguments: argparse.Namespace) -> tuple[Any, Any]:
    """Data and a weight of ones."""
    import numpy as np

    dtype = np.dtype(arguments.dtype or ("uint8" if arguments.op.startswith("qnn.") else "float32"))
    weight_dtype = arguments.weight_dtype or ("int8" if dtype.itemsize == 1 else dtype)
    return np.ones(arguments.data, dtype), np.ones(arguments.weight, weight_dtype)
