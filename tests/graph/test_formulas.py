"""Chains of elementwise operators become one pass, or part of their producer."""

import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import integers
from tests.support.operators import examples
from topi import graph

DATA, WEIGHT = integers((2, 5, 9, 11)) / np.float32(3), integers((19, 5, 3, 2)) / np.float32(9)
X = graph.var("x", (None, 5, 9, 11))


def counts(outputs, **options):
    """Check the graph against itself as it was written. Return its operators, without the changes of layout."""
    model, plain = graph.build(outputs, **options), graph.build(outputs, 0)
    for actual, expected in zip(*[np.atleast_1d(each(x=DATA)) for each in (model, plain)], strict=True):
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual.astype(float), expected, rtol=2e-5, atol=2e-5)
    return {op: count for op, count in model.op_counts.items() if op not in ("layout_transform", "reshape")}


def spelled_gelu(x):
    return 0.5 * x * (1 + graph.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def test_a_chain_is_one_node():
    by_channel = np.linspace(1, 2, 5, dtype=np.float32).reshape(5, 1, 1)
    chosen = graph.where(graph.logical_not(graph.less(X, 0.5)), graph.exp(-abs(X)), graph.relu(X * by_channel))
    assert counts(spelled_gelu(chosen) - graph.cast(graph.greater(X, 0), "float32")) == {"apply_formula": 1}
    assert counts(graph.greater(graph.sin(X), 0.5)) == {"apply_formula": 1}
    assert counts(graph.prelu(X + 1, by_channel.ravel()) * X) == {"apply_formula": 1}


@pytest.mark.parametrize("layout", [None, "NHWC", "NCHW8c"])
def test_a_chain_joins_its_producer(layout):
    conv = graph.conv2d(X, WEIGHT)
    assert counts(spelled_gelu(conv), layout=layout) == {"conv2d": 1}
    assert counts(graph.sqrt(graph.relu(conv) + 1) * 3, layout=layout) == {"conv2d": 1}
    normalized = graph.group_norm(conv, num_groups=1)
    assert counts(graph.sigmoid(normalized) * normalized, layout=layout) == {"conv2d": 1, "group_norm": 1}


def test_a_built_in_activation_is_recognised():
    conv = graph.conv2d(X, WEIGHT)
    assert "activation=silu" in str(graph.build(conv * graph.sigmoid(conv)))
    assert counts(graph.sigmoid(X) * X) == {"silu": 1}


def test_what_is_read_elsewhere_or_broadcast_is_computed_once():
    shared = graph.exp(X)
    assert counts([graph.sin(shared) + 1, graph.cos(shared) + 1]) == {"exp": 1, "apply_formula": 2}
    assert counts([shared, graph.sin(shared)]) == {"exp": 1, "sin": 1}
    gate = graph.sigmoid(graph.global_avg_pool2d(X))
    assert counts(X * gate) == {"global_avg_pool2d": 1, "sigmoid": 1, "multiply": 1}
    conv = graph.conv2d(X, WEIGHT)
    assert counts([graph.sin(conv) + 1, graph.max_pool2d(conv, 1, strides=1)])["apply_formula"] == 1


def test_roundings_between_types_stay():
    assert counts(graph.cast(graph.cast(X * 7, "int8") * 100, "float32") / 3)["cast"] >= 1
    assert counts(graph.cast(graph.cast(X * 1001, "float16"), "float32") + 0.5)["cast"] >= 1
    assert counts(graph.cast(graph.exp(X), "float64") + 1e-12)["exp"] == 1


def test_a_long_chain_is_cut():
    y = X
    for step in range(100):
        y = y + 1 if step % 2 else y * 0.5
    assert counts(y) == {"apply_formula": 4}


def test_a_registered_implementation_is_not_fused_away():
    with topi.strategy.register("sin", "own", lambda *_: np.sin):
        assert counts(graph.sin(X + 1) * 2)["sin"] == 1


def test_a_product_with_a_constant_is_a_dense_layer():
    weight = integers((11, 21))
    assert counts(spelled_gelu(X @ weight + weight[0])) == {"dense": 1}
    assert counts(X @ integers((5, 11, 3))) == counts(integers((4, 9)) @ X) == {"matmul": 1}


UNARY = [
    graph.relu,
    graph.tanh,
    abs,
    graph.softplus,
    lambda x: x * 0.5,
    lambda x: 1 - x,
    lambda x: graph.mean(x, 1, True),
]
BINARY = [graph.add, graph.maximum, graph.multiply, lambda a, b: graph.where(graph.less(a, 0.123), a, b)]


@examples(24)
@given(st.lists(st.tuples(st.sampled_from(UNARY + BINARY), st.integers(1, 3)), min_size=2, max_size=9), st.booleans())
def test_random_graphs(steps, after_convolution):
    nodes = [graph.conv2d(X, WEIGHT) / 4 if after_convolution else X]
    for function, back in steps:
        nodes.append(function(nodes[-1]) if function in UNARY else function(nodes[-1], nodes[-back:][0]))
    assert sum(counts(nodes[-1]).values()) <= len(steps) * 2 + 1
