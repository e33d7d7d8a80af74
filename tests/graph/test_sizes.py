"""A model with unknown extents packs each weight once, whatever sizes it then meets."""

import numpy as np
import pytest

import topi
from tests.support.cases import Case, assert_same, integers
from tests.support.fences import run_fenced
from topi import graph
from topi.kernels.conv.plan import ConvPlan
from topi.schedules import Tile, Winograd
from topi.schedules.winograd import DirectOnWinograd

LAST = {"data_layout": "NHWC", "kernel_layout": "OIHW"}


def check_sizes(build, reference, declared, shapes, monkeypatch):
    model = graph.build(build(graph.var("x", declared)))
    for shape in shapes:
        data = integers(shape)
        expected = reference(data)
        np.testing.assert_allclose(model(x=data), expected, rtol=0, atol=2e-5 * np.abs(expected).max())
        monkeypatch.setattr(ConvPlan, "packed", None)
    return model


@pytest.mark.parametrize("order", [1, -1])
def test_images_of_every_class_and_batch(order, monkeypatch):
    wide, depthwise, head = integers((96, 128, 3, 3)), integers((96, 1, 3, 3)), integers((150, 96))

    def network(ops, x):
        x = ops.conv2d(ops.max_pool2d(x, 1, strides=32, layout="NHWC"), wide, padding=1, **LAST)
        x = ops.conv2d(x, depthwise, padding=1, groups=96, **LAST)
        return ops.dense(ops.sum(x, axis=(1, 2)), head)

    shapes = [(1, 130, 170, 128), (9, 7, 40, 128), (1, 1, 2, 128), (2, 70, 33, 128)][::order]
    expected = {shape: network(topi, integers(shape)) for shape in shapes}
    check_sizes(lambda x: network(graph, x), lambda x: expected[x.shape], (None, None, None, 128), shapes, monkeypatch)


def test_a_graph_that_takes_only_one_height(monkeypatch):
    weight = integers((40, 32, 3, 3))
    check_sizes(
        lambda x: graph.conv2d(x, weight, padding=(0, 1), **LAST) + integers((1, 5, 1, 40)),
        lambda x: topi.testing.conv(x, weight, padding=(0, 1), **LAST) + integers((1, 5, 1, 40)),
        (None, None, None, 32),
        [(1, 7, 150, 32), (5, 7, 3, 32), (1, 7, 1700, 32)],
        monkeypatch,
    )


@pytest.mark.parametrize("layout", [None, "NCHW8c"])
def test_layers_that_are_sized_on_their_own_keep_their_padding(layout):
    weight, spread = integers((24, 16, 3, 2)), integers((24, 8, 4, 3))

    def network(ops, x):
        x = ops.conv2d(x, weight, strides=(2, 3), padding=(0, 70)) + integers((1, 24, 3, 1))
        return ops.conv2d_transpose(x, spread, strides=2, padding=(1, 40), precision="high")

    model = graph.build(network(graph, graph.var("x", (None, 16, None, None))), layout=layout, precision="high")
    for shape in [(1, 16, 7, 5), (3, 16, 8, 33)]:
        np.testing.assert_allclose(model(x=integers(shape)), network(topi, integers(shape)), rtol=0, atol=0.1)


def test_a_waveform_is_packed_for_a_length_that_reaches_its_last_layer(monkeypatch):
    first, second, attrs = integers((32, 2, 300)), integers((48, 32, 3)), {"strides": 150}
    model = check_sizes(
        lambda x: graph.conv1d(graph.conv1d(x, first, **attrs), second),
        lambda x: topi.testing.conv(topi.testing.conv(x, first, **attrs), second),
        (None, 2, None),
        [(1, 2, 700), (3, 2, 2000), (1, 2, 30_000)],
        monkeypatch,
    )
    assert model.op_counts["conv1d"] == 2


@pytest.mark.parametrize(
    "case",
    [
        Case(2, 37, 45, (2, 3), residual=True, attrs={**LAST, "padding": 1}),
        Case(3, 32, 20, (5, 4), (5, 4), attrs={**LAST, "padding": 2, "strides": (2, 1)}),
        Case(1, 40, 66, (3, 4), attrs={**LAST, "padding": 2, "dilation": 2, "groups": 2}),
        Case(2, 24, 18, (4, 3), attrs={"data_layout": "NCHW8c", "padding": 1}),
        Case(2, 17, 19, (2, 3, 4), (3, 3, 3), attrs={"padding": 1}),
    ],
)
@pytest.mark.parametrize("chunk", [12, 256])
def test_direct_sums_find_the_original_weights_among_winograds(case, chunk):
    tile = Tile(6, 2, 32)
    schedule = DirectOnWinograd(tile, chunk_channels=chunk, packed_for=Winograd(tile, size=3, height=2))
    assert_same(run_fenced(case, schedule, at_end=True), case.expected())
