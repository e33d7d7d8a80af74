"""ONNX's own node tests, for every operator that the importer claims."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from topi import graph
from topi.graph.onnx import importer  # noqa: F401
from topi.graph.onnx.node import CONVERTERS

# The inputs that are a node's data; any other is bound as a constant. The default is all of them.
DATA = {"Clip": 1, "Reshape": 1, "Squeeze": 1, "Unsqueeze": 1, "Slice": 1, "Split": 1, "Pad": 1, "Resize": 1}
DATA |= {"Upsample": 1, "Dropout": 1, "ConstantOfShape": 0, "QuantizeLinear": 1, "DequantizeLinear": 1, "Gather": 0}
DATA |= {"ConvInteger": 2, "MatMulInteger": 2, "QLinearConv": 1, "QLinearMatMul": 1}
DATA |= {f"Reduce{kind}": 1 for kind in ("Sum", "Mean", "Max", "Min")}

# By a test's name: why it is skipped, and what the error must say.
SKIPS = [
    (r"(?i)float[468]|bfloat16|u?int[24]\b|u?int[24]_|e[2-8]m[0-3]|string", "NumPy has no such type", "has the type"),
    (r"sequence|_opt$", "only tensors are supported", "not a tensor"),
    (r"training", "inference only", "training_mode"),
    (r"argmax", "max pooling gives no indices", "its output"),
    (r"cubic|antialias|tf_crop", "resize is nearest or linear", "not supported"),
    (r"blocked", "a scale is one number or a vector", "blocked quantisation"),
    (r"reduce_m.._empty", "an empty axis has no maximum or minimum", "is empty"),
    (r"div_u?int64", "float64 cannot divide them exactly", "must be constant"),
]

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = [
        case
        for case in collect_testcases()
        if len(case.model.graph.node) == 1 and case.model.graph.node[0].op_type in CONVERTERS
    ]
CASES = [case for case in CASES if not case.model.graph.node[0].domain and "_expanded" not in case.name]


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def run(case):
    [node], [(inputs, _), *_] = case.model.graph.node, case.data_sets
    values = {info.name: as_array(value) for info, value in zip(case.model.graph.input, inputs, strict=True)}
    constants = {name: values[name] for name in node.input[DATA.get(node.op_type, len(node.input)) :] if name}
    model = graph.build(graph.from_onnx(case.model, constants=constants))
    results = model.run({name: values[name] for name in model.inputs})
    return results if isinstance(results, tuple) else [results]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name.removeprefix("test_"))
def test_node(case):
    try:
        results = run(case)
    except ValueError as error:
        for pattern, reason, message in SKIPS:
            if re.search(pattern, case.name) and message in str(error):
                pytest.skip(reason)
        raise
    for result, expected in zip(results, map(as_array, case.data_sets[0][1]), strict=True):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(result, expected, rtol=case.rtol, atol=case.atol)


def test_every_claimed_operator_has_a_node_test():
    assert set(CONVERTERS) - {case.model.graph.node[0].op_type for case in CASES} <= {
        "Swish"
    }  # it is newer than onnx 1.16
