"""What a graph does to save memory traffic must give what the operators give one by one."""

from unittest import mock

import numpy as np
import pytest

import topi
from tests.support.cases import Case, applicable, assert_as_exact_as, assert_same, integers
from topi import graph, testing
from topi.graph.passes import chains
from topi.graph.steps import Planner
from topi.strategy.selection import select

LAST = {"data_layout": "NHWC", "kernel_layout": "OIHW"}


def conv(library, x, outputs, kernel=(1, 1), groups=1, **attrs):
    """`library` is `graph` or `testing`."""
    weight, bias = integers((outputs, x.shape[-1] // groups, *kernel)), integers((outputs,))
    if library is testing:
        return testing.conv(x, weight, bias, groups=groups, **LAST, **attrs)
    return graph.conv2d(x, weight, bias, groups=groups, precision="high", **LAST, **attrs)


def last_executor(model):
    return model._program._frames[-1].executor


def ops_run(model, **inputs):
    return [row.op for row in model.profile(inputs, runs=1)]


@pytest.mark.parametrize("gate_first", [False, True])
def test_a_value_times_its_sigmoid_joins_the_layer_before(gate_first):
    data = integers((2, 5, 7, 3)) / 8
    y = conv(graph, graph.var("x", data.shape), 9)
    model = graph.build(graph.sigmoid(y) * y if gate_first else y * graph.sigmoid(y))
    assert model.op_counts == {"conv2d": 1}
    np.testing.assert_allclose(model(x=data), conv(testing, data, 9, activation="silu"), rtol=1e-5, atol=1e-6)


def test_another_values_sigmoid_stays():
    x, y = graph.var("x", (2, 5)), graph.var("y", (2, 5))
    out = graph.build(x * graph.sigmoid(y))(x=np.full((2, 5), 4, "f"), y=np.zeros((2, 5), "f"))
    assert (out == 2).all()


@pytest.mark.parametrize(
    ("shape", "scale_shape", "is_folded"),
    [
        ((1, 190, 170, 24), (1, 1, 1, 24), True),
        ((2, 160, 110, 24), (24,), True),
        ((2, 160, 110, 24), (2, 1, 1, 24), False),
        ((1, 1400, 24, 24), (1, 1, 24, 1), False),
        ((1, 3, 2, 24), (1, 1, 1, 24), False),
    ],
)
def test_a_scale_for_each_channel_moves_to_a_small_weight(shape, scale_shape, is_folded):
    x, scale = integers(shape), integers(scale_shape, seed=1)
    model = graph.build(conv(graph, graph.var("scale", scale_shape) * graph.var("x", shape), 10, activation="relu"))
    for factor in (1, -2):
        assert_same(model(x=x, scale=factor * scale), conv(testing, x * scale * factor, 10, activation="relu"))
    [product] = [row for row in model.profile({"x": x, "scale": scale}, runs=1) if row.op == "multiply"]
    assert product.result.startswith("float32[10, 24, 1, 1]") == is_folded


def copied_operands(model, **inputs):
    """Return how many operands the concatenations of a run copy."""
    model(**inputs)
    executor = last_executor(model)
    steps = [(operands, slot) for _, operands, slot in executor._steps if executor.nodes[slot].op == "concatenate"]
    return sum(array is not None for operands, _ in steps for array in operands(executor._frames[0].arrays)[:-1])


def fire(library, x):
    shared = conv(library, x, 6)
    parts = [
        conv(library, x, 19),
        shared,
        conv(library, shared, 9, (3, 2), padding="SAME"),
        conv(library, x, 5, groups=5),
    ]
    parts.append(conv(library, x, 5, residual=x))
    return library.relu(library.concatenate(parts, -1)) if library is graph else np.concatenate(parts, -1).clip(0)


def test_layers_write_straight_into_a_channels_last_concatenation():
    data = integers((2, 7, 11, 5))
    x = graph.var("x", data.shape)
    model = graph.build(fire(graph, graph.clip(x, -9, 9)))
    assert_same(model(x=data), fire(testing, data))
    assert copied_operands(model, x=data) == 2  # One is read again, and one has a residual.


@pytest.mark.parametrize(("batch", "axis", "copied"), [(1, 1, 0), (2, 0, 0), (2, 1, 3), (1, 3, 3)])
def test_any_operator_writes_a_contiguous_part(batch, axis, copied):
    data = integers((batch, 3, 5, 7))
    x = graph.var("x", data.shape)
    whole = graph.concatenate([graph.relu(x), (x + 1) * 2, graph.max_pool2d(x, 3, strides=1, padding=1)], axis)
    model = graph.build(whole - 1, opt_level=2)
    expected = np.concatenate([data.clip(0), (data + 1) * 2, testing.max_pool(data, 3, strides=1, padding=1)], axis) - 1
    for _ in range(2):
        assert_same(model(x=data), expected)
    assert copied_operands(model, x=data) == copied


@pytest.mark.parametrize(
    "case",
    [
        Case(2, 17, 21, (9, 13), (3, 3), attrs={"padding": 1}),
        Case(2, 19, 19, (9, 13), (3, 2), attrs={"groups": 19}),
        Case(1, 16, 16, (5, 8), (4, 4), transposed=True, attrs={"groups": 16, "strides": 2, "padding": 1}),
        Case(2, 3, 5, (9, 13), dtype="float16"),
    ],
)
@pytest.mark.sampled(2)
def test_every_kernel_leaves_the_gaps_between_pixels_alone(case, target):
    case = Case(**vars(case) | {"attrs": {**case.attrs, "data_layout": "NHWC"}})
    (data, weight, bias), attrs = case.arguments()
    expected, node = (
        case.expected(),
        getattr(graph, case.op)(graph.var("x", data.shape, data.dtype), weight, bias, **attrs),
    )
    for name in applicable(topi.explain(case.op, data, weight, bias, **attrs, target=target)):
        wide = np.full((*expected.shape[:-1], case.outputs + 7), 99, case.dtype)
        with mock.patch("topi.graph.steps.select", lambda workload, name=name: select(workload, name)):
            Planner(topi.Target(target)).step(node, wide.shape[-1]).run(data, None, wide.ravel()[3:])
        assert_as_exact_as(name, wide[..., 3:-4], expected)
        assert (np.delete(wide, slice(3, -4), axis=-1) == 99).all(), name


def inverted_residual(library, x):
    wide = conv(library, conv(library, x, 24, activation="relu6"), 24, (3, 3), 24, padding=1, activation="relu6")
    return conv(library, wide, x.shape[-1], residual=x)


def strided(library, x):
    wide = conv(library, x, 24, (2, 3), padding=(1, 0, 0, 2), activation="relu6")
    return conv(library, conv(library, wide, 24, (5, 3), 24, strides=(3, 2), padding="SAME", dilation=(2, 1)), 7)


def pooled(kind, **attrs):
    def chain(library, x):
        pool = getattr(library, f"{kind}_pool2d" if library is graph else f"{kind}_pool")
        return pool(conv(library, x, 24, (3, 2), padding=1), (3, 2), strides=2, layout="NHWC", **attrs)

    return chain


CHAINS = {
    "inverted residual": inverted_residual,
    "strided": strided,
    "max": pooled("max", padding=1),
    "max, rows left over": pooled("max"),
    "average": pooled("avg", padding=(1, 0), ceil_mode=True, count_include_pad=True),
}


@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.parametrize("shape", [(2, 83, 11, 5), (2, 84, 11, 5), (7, 6, 9, 5), (7, 5, 9, 5)])
def test_a_chain_in_bands(monkeypatch, name, shape):
    monkeypatch.setattr(chains, "_LARGE_SHARE_OF_L3", 0)
    monkeypatch.setattr(chains, "_BAND_BYTES", 14_000)
    monkeypatch.setattr(chains, "_LEAST_OVERLAPS", 1)
    monkeypatch.setattr(chains, "_saved_cycles", lambda links, *_: len(links))
    data = integers(shape)
    model = graph.build(CHAINS[name](graph, graph.var("x", (None, None, *shape[2:]))), opt_level=2)
    np.testing.assert_allclose(model(x=data), CHAINS[name](testing, data), rtol=1e-6)
    assert ops_run(model, x=data) == ["chain"]
    assert len(last_executor(model).nodes[-1].attrs["bands"]) > 2


def test_only_large_tensors_go_in_bands():
    model = graph.build(inverted_residual(graph, graph.var("x", (1, None, 300, 4))))
    data = integers((1, 700, 300, 4))
    assert ops_run(model, x=data[:, :40]) == ["conv2d"] * 3
    assert ops_run(model, x=data) == ["chain"]
    assert last_executor(model).bytes == 0
    assert_same(model(x=data), graph.build(inverted_residual(graph, graph.var("x", data.shape)), opt_level=0)(x=data))
