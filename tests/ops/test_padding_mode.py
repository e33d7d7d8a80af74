"""Convolutions whose padding repeats the data."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import topi
from tests.support.cases import Case, assert_as_exact_as, assert_same, check_quantized, integers
from topi import graph
from topi.kernels.conv import sections

MODES = ["edge", "reflect", "symmetric", "wrap"]


@pytest.mark.sampled(4)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW8c", "NHWC4w"])
def test_every_implementation(mode, layout, target):
    attrs = {"padding": (1, 2, 3, 0), "padding_mode": mode, "data_layout": layout}
    Case(inputs=17, kernel=(3, 3), attrs=attrs).check(target=target)
    Case(inputs=18, outputs=18, kernel=(3, 3), attrs=attrs | {"groups": 18}).check(target=target)


@pytest.mark.parametrize("mode", MODES)
def test_other_ranks_and_padding_that_is_longer_than_the_data(mode):
    Case(size=(3,), kernel=(4,), attrs={"padding": 8, "strides": 2, "dilation": 2, "padding_mode": mode}).check()
    Case(size=(1, 4, 7), kernel=(3, 2, 1), attrs={"padding": "SAME", "padding_mode": mode}).check()
    Case(kernel=(1, 1), attrs={"padding": (0, 1), "strides": 2, "padding_mode": mode}).check()


def test_quantized():
    data, weight = integers((2, 9, 7, 11), "uint8"), integers((6, 9, 3, 2), "int8")
    padded = np.pad(data, [(0, 0), (0, 0), (1, 1), (2, 2)], "reflect")
    expected = check_quantized("conv2d", padded, weight, input_zero_point=3)
    attrs = {"padding": (1, 2), "padding_mode": "reflect", "input_zero_point": 3}
    assert_same(check_quantized("conv2d", data, weight, **attrs), expected)


@pytest.mark.parametrize("mode", ["reflect", "wrap"])
def test_an_image_of_many_sections(mode, monkeypatch):
    monkeypatch.setattr(sections, "SECTION_BYTES", 4000)
    for layout in ("NCHW", "NHWC"):
        Case(2, 3, 5, (83, 150), attrs={"padding": 2, "padding_mode": mode, "data_layout": layout}).check()


def test_no_padded_copy_of_a_large_image():
    data = np.ones((1, 1500, 1400, 4), np.float32)
    layer = topi.prepare("conv2d", integers((3, 3, 4, 4)), padding=1, padding_mode="edge", data_layout="NHWC")
    out = layer(data)
    tracemalloc.start()
    with ThreadPoolExecutor(1) as fresh_thread:  # It has no scratch yet.
        fresh_thread.submit(layer, data, out=out).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 4
    assert (out == out[0, 700, 700]).all()


def test_pickled_and_jitted():
    case = Case(attrs={"padding": 2, "padding_mode": "symmetric"})
    (data, weight, bias), attrs = case.arguments()
    layer, out = (
        pickle.loads(pickle.dumps(topi.prepare("conv2d", weight, bias, **attrs))),
        np.empty((2, 19, 11, 14), "f"),
    )
    layer.jitted(data)(data, out)
    assert_same(out, case.expected())


def test_what_cannot_repeat_a_border_says_so():
    data, weight = integers((1, 2, 5, 6)), integers((2, 2, 3, 3))
    with pytest.raises(ValueError, match="padding_mode must be one of"):
        topi.conv2d(data, weight, padding_mode="circular")
    with pytest.raises(TypeError, match="padding_mode"):
        topi.conv2d_transpose(data, weight, padding_mode="wrap")
    with pytest.raises(TypeError, match="padding_mode"):
        topi.conv2d_backward_input(data, weight, data.shape, padding=1, padding_mode="wrap")
    with topi.strategy.register("conv2d", "mine", lambda *_: None):
        assert topi.explain("conv2d", data, weight, padding=1, padding_mode="wrap").chosen.name != "mine"


@pytest.mark.parametrize(
    ("widths", "pad", "padding", "folds"),
    [
        ({2: (1, 2), 3: (3, 0)}, {"pad_mode": "reflect"}, 0, True),
        ({2: 1, 3: 2}, {}, (1, 0), True),
        ({2: 1, 3: 2}, {"pad_mode": "edge"}, 1, False),
        ({2: 1, 3: 2}, {"pad_value": 2}, 0, False),
        ({2: 1, 3: 2}, {}, "SAME", False),
        ({0: 1, 3: 2}, {}, 0, False),
    ],
)
def test_a_graph_folds_a_pad_into_its_convolution(widths, pad, padding, folds):
    data, weight = integers((2, 5, 9, 13)), integers((7, 5, 3, 4))
    x = graph.var("x", (None, 5, None, None))
    model = graph.build(graph.conv2d(graph.pad(x, widths, **pad), weight, padding=padding))
    assert model.op_counts["pad"] == (0 if folds else 1)
    assert_as_exact_as(
        "direct", model(x=data), topi.testing.conv(topi.pad(data, widths, **pad), weight, padding=padding)
    )
