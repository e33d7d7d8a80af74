"""One ONNX node, as its converter sees it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import helper

from topi.core.arrays import Array
from topi.graph.expr import Expr, in_order
from topi.graph.folding import fold_constants


class Node:
    """An input is an `Expr`, or an object array of extents from Shape, with None for the unknown ones."""

    def __init__(self, proto: Any, inputs: list[Any], opset: int) -> None:
        self.proto, self.kind, self.raw_inputs, self.opset = proto, proto.op_type, inputs, opset
        self._attrs = {attribute.name: helper.get_attribute_value(attribute) for attribute in proto.attribute}

    def attr(self, name: str, default: Any = None) -> Any:
        value = self._attrs.get(name, default)
        return value.decode() if isinstance(value, bytes) else value

    def needed(self, name: str) -> Any:
        if name not in self._attrs:
            raise ValueError(f"it lacks the attribute {name}")
        return self.attr(name)

    def optional(self, index: int) -> Any:
        value = self.raw_inputs[index] if index < len(self.raw_inputs) else None
        if isinstance(value, np.ndarray):
            raise ValueError(
                f"its input {self.proto.input[index]!r} depends on an extent that is known only at run time"
            )
        return value

    def __getitem__(self, index: int) -> Expr:
        if (value := self.optional(index)) is None:
            raise ValueError(f"it lacks input {index}")
        return value

    @property
    def inputs(self) -> list[Expr]:
        return [self[index] for index in range(len(self.raw_inputs))]

    def constant(self, index: int, default: Any = None) -> Any:
        expr = self.optional(index)
        if expr is None:
            return default
        if variables := [repr(each.attrs["name"]) for each in in_order([expr]) if each.op == "var"]:
            raise ValueError(
                f"its input {self.proto.input[index]!r} must be constant, but depends on the model's input "
                f"{', '.join(variables)}; bind that with constants="
            )
        return fold_constants([expr])[0].attrs["value"]

    def extents(self, index: int) -> Array:
        """A constant, or a shape that is partly known."""
        value = self.raw_inputs[index]
        return value if isinstance(value, np.ndarray) else self.constant(index)

    def integers(self, name: str, index: int) -> list[int] | None:
        """What is an attribute in older opsets, and an input in newer ones."""
        value = self._attrs[name] if name in self._attrs else self.constant(index)
        return None if value is None else np.ravel(value).tolist()


CONVERTERS: dict[str, Callable[[Node], Any]] = {}


def converts(*kinds: str) -> Callable[[Callable[[Node], Any]], Callable[[Node], Any]]:
    """A converter returns its node's output, or a list of them."""

    def register(converter: Callable[[Node], Any]) -> Callable[[Node], Any]:
        CONVERTERS.update(dict.fromkeys(kinds, converter))
        return converter

    return register


def unsupported(what: str) -> ValueError:
    return ValueError(f"{what} is not supported")
