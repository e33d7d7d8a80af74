"""ONNX's own node tests, with every input fed at run time. Each passes, or is refused for a reason that is known."""

import importlib
import pkgutil
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as node_tests

from topi.onnx import Backend
from topi.onnx.node import CONVERTERS

MODULES = {each.name.replace("_", ""): each.name for each in pkgutil.iter_modules(node_tests.__path__)}
# These have no converter, and run by their definitions.
DEFINED = ["If", "AffineGrid", "CenterCropPad", "HannWindow", "RotaryEmbedding", "NegativeLogLikelihoodLoss"]
KINDS = [kind for kind in [*sorted(CONVERTERS), *DEFINED] if kind.lower() in MODULES and kind != "Bernoulli"]
# By a test's name: what the error must say.
REFUSALS = {
    r"(?i)float[468]|bf(loat)?16|u?int[24]\b|u?int[24]_|e[2-8]m[0-3]|string": "has the type",
    r"sequence|_seq|_opt": "not a tensor|not supported",
    r"training": "training_mode",
    r"maxpool_with_argmax": "its output",
    r"antialias|tf_crop|lppool.*ceil|stft.*complex": "not supported",
    r"scatter.*mean": "reduction must be",
    r"^test_not_": "oldest supported",
}
DIFFER = [
    # It divides by cells that overhang the padding, which topi never counts.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
]


def cases_of(kind):
    """Importing an operator's module generates its cases; generating all takes most of a minute."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        importlib.import_module(f"{node_tests.__name__}.{MODULES[kind.lower()]}")
    cases = [case for case in node_tests._NodeTestCases if "_expanded" not in case.name and case.name not in DIFFER]
    return [case for case in cases if [(node.op_type, node.domain) for node in case.model.graph.node] == [(kind, "")]]


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def passes(case):
    """Return False if the case is refused for one of the listed reasons."""
    inputs, outputs = case.data_sets[0]
    try:
        results = Backend.run_model(case.model, list(map(as_array, inputs)))
    except ValueError as error:
        if any(
            re.search(pattern, case.name) and re.search(message, str(error)) for pattern, message in REFUSALS.items()
        ):
            return False
        raise AssertionError(case.name) from error
    for result, expected in zip(results, map(as_array, outputs), strict=True):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype), case.name
        rtol = (
            2 * case.rtol if result.dtype == np.float16 else case.rtol
        )  # The expected values are rounded at each step.
        np.testing.assert_allclose(result, expected, rtol=rtol, atol=case.atol, err_msg=case.name)
    return True


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.sampled(6)
def test_node(kind, pytestconfig):
    cases = cases_of(kind)
    step = 1 if pytestconfig.getoption("full") else len(cases) // 8 + 1
    assert sum(map(passes, cases[::step])) > 0 or kind == "Not"
