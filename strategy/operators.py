"""An operator's definition, from which its functions, table rows, shapes, pickles and shared tests follow."""

import importlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from topi.core.arrays import Array, as_array, native
from topi.core.attributes import PartialShape
from topi.core.caching import computed_once
from topi.core.dtypes import check_numeric
from topi.core.target import Target
from topi.core.tensor import Geometry, TensorWorkload

# These keywords say how to run a call. All others that are not operands are its attributes.
RUN_OPTIONS = ("out", "target", "implementation")


def as_arrays(operands: Mapping[str, Any]) -> list[Array]:
    return [as_array(name, value) for name, value in operands.items()]


@dataclass(frozen=True, eq=False)
class Operator:
    """What `@operator` records. The decorator reads the first three fields from the function, and is given the rest.

    Attributes:
        name: The function's path below `topi`, such as "add" or "qnn.add".
        signature: The function's parameters.
        operands: The names of the parameters that take arrays. They come first, unless they are keyword-only.
        infer: The shape function, `infer(name, *shapes, **attributes)`. It checks the attributes, and returns a
            `Geometry`. An absent operand's shape is None, and so is an unknown extent.
        dtype: The type function, `dtype(operand types, details)`. It returns a tuple for several results.
        kernel: The function that plans a workload, and returns `run(*operands, *results)`.
        tables: The names of its strategy tables. Without any, it gets one generic row that runs `kernel`.
        layout: How it follows a graph's change of layout: "by_axis", "broadcast", "concatenate", "convolution" or "".
        in_place: Whether the result may overwrite an operand of the same layout and type.
        moves_only: Whether it only moves elements, and so takes arrays of any type and strides.
        variadic: Whether its one operand is a sequence of arrays.
        convert: The function that turns the operands that the user gave, by name, into arrays.
        examples: Keywords for the shared tests to call it with. An operand is given by its axes, its shape or an array.
    """

    name: str
    signature: inspect.Signature
    operands: tuple[str, ...]
    infer: Callable[..., Geometry]
    dtype: Callable[[Any, Any], Any]
    kernel: Callable[..., Any] | None = None
    tables: tuple[str, ...] = ()
    layout: str = "by_axis"
    in_place: bool = False
    moves_only: bool = False
    variadic: bool = False
    convert: Callable[[Mapping[str, Any]], list[Array]] = as_arrays
    examples: Sequence[Mapping[str, Any]] = ({},)
    # The operands that `prepare` packs. If there are any, `kernel` returns `bind(*weights, packings)`, which packs
    # them and returns the `run` of the other operands.
    weights: tuple[str, ...] = ()

    @computed_once
    def positional(self) -> list[str]:
        return [name for name, each in self.signature.parameters.items() if each.kind is not each.KEYWORD_ONLY]

    @computed_once
    def defaults(self) -> dict[str, Any]:
        """Map each optional attribute to its default."""
        parameters = self.signature.parameters.values()
        optional = {each.name: each.default for each in parameters if each.default is not each.empty}
        return {name: value for name, value in optional.items() if name not in (*self.operands, *RUN_OPTIONS)}

    @computed_once
    def required(self) -> list[str]:
        return [name for name, each in self.signature.parameters.items() if each.default is each.empty]

    def split(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return a call's operands and its other arguments, both by name. An absent operand is left out."""
        given = dict(zip(self.positional, arguments, strict=False), **keywords)
        if len(given) < len(arguments) + len(keywords):
            raise TypeError(f"it takes at most {', '.join(self.positional)} by position, and each argument only once")
        if missing := [name for name in self.required if name not in given]:
            raise TypeError(f"the argument {missing[0]} is missing")
        operands = {name: given.pop(name, None) for name in self.operands}
        if self.variadic:
            [(name, parts)] = operands.items()
            if not np.iterable(parts):
                raise TypeError(f"{name} must be a sequence of arrays, not {type(parts).__name__}")
            return {f"{name}[{index}]": part for index, part in enumerate(parts)}, given
        return {name: value for name, value in operands.items() if value is not None or name in self.required}, given

    def check_keywords(self, keywords: Mapping[str, Any]) -> None:
        known = self.signature.parameters
        if unknown := [name for name in keywords if name not in known or name in self.operands]:
            raise TypeError(f"there is no attribute {', '.join(unknown)}; the arguments are {', '.join(known)}")

    def in_order(self, operands: Mapping[str, Any]) -> list[Any]:
        """Return the values of `operands` as kernels take them, with None for each absent one."""
        return list(operands.values() if self.variadic else map(operands.get, self.operands))

    def geometry(self, shapes: Mapping[str, PartialShape], attrs: Mapping[str, Any]) -> Geometry:
        attributes = {name: value for name, value in attrs.items() if name not in RUN_OPTIONS}
        return self.infer(self.name, *self.in_order(shapes), **self.defaults | attributes)

    def types(self, dtypes: Mapping[str, np.dtype], geometry: Geometry) -> tuple[tuple[Any, ...], tuple[np.dtype, ...]]:
        """Return the types of the operands as kernels get them, and the types of the results."""
        if not self.moves_only:
            for name, dtype in dtypes.items():
                check_numeric(name, dtype)
            dtypes = {name: native(dtype) for name, dtype in dtypes.items()}
        operands = tuple(self.in_order(dtypes))
        results = self.dtype(operands, geometry.details)
        return operands, results if isinstance(results, tuple) else (results,)

    def workload(self, operands: Mapping[str, Any], attrs: Mapping[str, Any], target: Target, prepared: bool) -> Any:
        """Check a call, and return its workload. Of most operands, only the `shape` and the `dtype` are read."""
        geometry = self.geometry({name: each.shape for name, each in operands.items()}, attrs)
        types = self.types({name: each.dtype for name, each in operands.items()}, geometry)
        return self.make_workload(geometry, *types, target, prepared)

    def make_workload(self, geometry: Geometry, dtypes: Any, out_dtypes: Any, target: Target, prepared: bool) -> Any:
        inputs, outs = tuple(geometry.inputs), tuple(geometry.outs)
        return TensorWorkload(self.name, inputs, outs, geometry.details, dtypes, out_dtypes, target, geometry.fill)

    def reads_values(self, workload: Any) -> bool:
        """Return whether the workload also depends on the values of the weight."""
        return False

    def with_values(self, workload: Any, weight: Any) -> Any:
        """Return the workload of the same call with this weight."""
        return workload

    def check_weights(self, weights: Mapping[str, Array], attrs: Mapping[str, Any]) -> str:
        """Raise for the mistakes in a prepared operator that show before it has any data. Describe the weight."""
        return " and ".join(f"{array.dtype} {array.shape}" for array in weights.values())

    def row_name(self, template: str) -> str:
        """Return this operator's name for a row that several operators share."""
        return template.format(op=self.name.removeprefix("qnn."))


# `@operator` adds each definition as its module is imported.
DEFINED: dict[str, Operator] = {}


def all_operators() -> dict[str, Operator]:
    """Return every definition by name, after importing the packages that hold them."""
    importlib.import_module("topi.qnn")  # which imports topi.ops
    return DEFINED


def find_operator(name: Any) -> Operator:
    if isinstance(name, str) and (name in DEFINED or name in all_operators()):
        return DEFINED[name]
    raise ValueError(f"the operator {name!r} is unknown; the operators are {', '.join(all_operators())}")


def find_weighted_operator(name: Any) -> Operator:
    if isinstance(name, str) and (name in DEFINED or name in all_operators()) and DEFINED[name].weights:
        return DEFINED[name]
    weighted = ", ".join(each.name for each in all_operators().values() if each.weights)
    raise ValueError(f"the operator {name!r} is unknown, or has no weight; those with one are {weighted}")
