"""Sample calls of every operator, for the tests of what holds for them all. Between them they reach every kernel."""

import functools
import itertools
import operator
import re
from typing import NamedTuple

import numpy as np

import topi
from tests.support.cases import Case, integers
from tests.support.forms import each_array
from tests.support.operators import laid_out
from topi.kernels.elementwise.plan import plan, power
from topi.ops.activations import FUSABLE, fused_form
from topi.ops.conv_attributes import spatial_axes
from topi.strategy.operators import all_operators, find_operator

OPERATORS = dict(all_operators())
CONVOLUTIONS = [name for name, definition in OPERATORS.items() if definition.weights]
OTHERS = [name for name in OPERATORS if name not in CONVOLUTIONS]
SEVERAL_RESULTS = ("gru", "lstm", "topk")
# These differ from `add` or `relu` only in their formulas, so fewer samples serve.
FORMULAS = [name for name in OTHERS if OPERATORS[name].kernel in (plan, power) and name not in ("add", "relu")]
# Every `activation=`, with the parameters of its definition's first example.
ACTIVATIONS = [fused_form(op, OPERATORS[op].defaults | OPERATORS[op].examples[0]) for op in FUSABLE]
REQUANTIZING = {"input_zero_point": 3, "input_scale": 0.5, "output_scale": 2, "output_zero_point": 7}
# Input channels, output channels, kernel, and attributes.
_LAYERS = [
    (3, 5, 4, {"strides": 2}),
    (21, 19, 1, {}),
    (16, 32, 1, {"strides": 2}),
    (35, 19, 3, {}),
    (21, 21, 3, {"groups": 21}),
    (11, 22, 2, {"groups": 11, "strides": 2}),
    (20, 20, 2, {"groups": 5}),
]


def is_ill_conditioned(activation):
    """Near 0, the result of these changes by many units for one of the argument, so its error is absolute there."""
    return (activation if isinstance(activation, str) else activation[0]) in ("gelu", "gelu_tanh", "hardsigmoid")


class Sample(NamedTuple):
    op: str
    operands: tuple
    attrs: dict

    def __call__(self, *operands, **attrs):
        """Of several results, only the first is returned, and `out` is for that one."""
        operands, attrs = operands or self.operands, self.attrs | attrs
        if self.op in SEVERAL_RESULTS and attrs.get("out") is not None:
            _, *others = topi.explain(self.op, *operands, **attrs | {"out": None}).workload.results
            attrs["out"] = attrs["out"], *[np.empty(*result) for result in others]
        return _first(operator.attrgetter(self.op)(topi)(*operands, **attrs))

    def explain(self, **attrs):
        return topi.explain(self.op, *self.operands, **self.attrs, **attrs)

    def with_arrays(self, change):
        changed = functools.partial(each_array, change)
        return Sample(self.op, tuple(map(changed, self.operands)), {k: changed(v) for k, v in self.attrs.items()})

    def in_a_graph(self):
        """The expression, with the first operand as its variable; and the inputs."""
        joins = OPERATORS[self.op].variadic
        data = self.operands[0][0] if joins else self.operands[0]
        x = topi.graph.var("x", data.shape, data.dtype)
        first = [x, *self.operands[0][1:]] if joins else x
        return _first(operator.attrgetter(self.op)(topi.graph)(first, *self.operands[1:], **self.attrs)), {"x": data}


def _first(results):
    return results[0] if isinstance(results, tuple) else results


def _layouts(space):
    return [f"NC{space}", f"N{space}C", f"NC{space}8c", f"{space}CN"]


def _convolutions(op):
    space, transposed, quantized = spatial_axes(op), op.endswith("_transpose"), op.startswith("qnn.")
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
    if space and not (transposed or quantized):  # a box, which has kernels of its own
        box = np.ones((3, 1, *[2, 3, 9][-len(space) :]), np.float32)
        yield Sample(op, (integers((2, 3, *size)), box), {"groups": 3, "padding": 1})
    if len(space) == 3:  # the sliding kernel takes only an image with no depth
        yield Sample(op, *Case(2, 5, 5, (1, 9, 11), (1, 3, 2), transposed=transposed, attrs={"groups": 5}).arguments())


def _layout_keywords(definition, layout, sizes, example):
    parameters = definition.signature.parameters
    if "layouts" in parameters:
        others = [example[name] for name in definition.operands[1:]]
        return {"layouts": (layout, *others) if others else layout, "sizes": sizes}
    return {"src_layout" if "src_layout" in parameters else "layout": layout, "sizes": sizes}


def _operand(given, sizes=None, dtype="float32"):
    """An example gives an operand as its axes, as its shape or as an array."""
    if isinstance(given, str):
        return integers([sizes[axis] for axis in given], dtype) + 5
    return integers(given) if isinstance(given, tuple) else given


def _others(op):
    """Run each of the definition's examples on images of two sizes in five layouts, unless it gives all the shapes."""
    definition, space = OPERATORS[op], "DHW"[-int(op[-2]) :] if re.search("[123]d$", op) else "HW"
    dtype = "uint8" if op.startswith("qnn.") and op != "qnn.quantize" else "float32"
    images = list(itertools.product([21, 3], [*_layouts(space), f"N{space}C4w"]))
    images = [images[0], images[2]] if op in FORMULAS else images
    for (channels, layout), example in itertools.product(images, definition.examples):
        attrs = {name: value for name, value in example.items() if name not in definition.operands}
        if definition.operands[0] in example:
            if (channels, layout) == images[0]:
                yield Sample(op, tuple(_operand(example.get(name)) for name in definition.operands), attrs)
            continue
        sizes = {"N": 2, "C": channels, **dict(zip(space[::-1], (19, 17, 5), strict=False))}
        data = laid_out(integers([sizes[axis] for axis in "NC" + space], dtype), "NC" + space, layout)
        others = [_operand(example.get(name), sizes, dtype) for name in definition.operands[1:]]
        attrs |= _layout_keywords(definition, layout, sizes, example)
        attrs |= REQUANTIZING if "output_scale" in definition.defaults else {}
        yield Sample(op, ([data, data[::-1].copy()] if definition.variadic else data, *others), attrs)


def samples(op):
    return _convolutions(op) if op in CONVOLUTIONS else _others(op)


def first_sample(op):
    return next(samples(op))


def samples_of_every_row(op):
    """Some rows round their operands, and serve only precision="fast"."""
    yield from samples(op)
    if "precision" in find_operator(op).defaults:
        yield from (sample._replace(attrs=sample.attrs | {"precision": "fast"}) for sample in samples(op))
