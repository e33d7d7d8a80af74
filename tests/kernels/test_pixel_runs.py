"""The kernel for short sums. Its plain vectors compile on any CPU."""

import numpy as np
import pytest

import topi
from tests.support.cases import Case, assert_same
from tests.support.fences import run_fenced
from topi.schedules import PixelRuns, Tile

LAST = {"data_layout": "NHWC"}
CASES = {
    "1x1": Case(2, 11, 34, (7, 9), (1, 1), residual=True, attrs=LAST),
    "strided 1x1": Case(3, 6, 12, (9, 14), (1, 1), attrs={**LAST, "strides": (2, 3)}),
    "padded 1x1": Case(2, 6, 9, (5, 7), (1, 1), attrs={**LAST, "padding": (1, 2)}),
    "groups": Case(1, 21, 57, (5, 13), (1, 1), attrs={**LAST, "groups": 3}),
    "one pixel": Case(1, 5, 41, (1, 1), (1, 1), attrs=LAST),
    "stem": Case(2, 3, 24, (15, 19), (3, 5), residual=True, attrs={**LAST, "strides": 2, "padding": (1, 2)}),
    "planar stem": Case(2, 3, 8, (11, 17), attrs={"out_layout": "NHWC", "padding": 2, "dilation": (2, 1)}),
    "planar groups": Case(2, 6, 20, attrs={"out_layout": "NHWC", "groups": 2}),
    "blocked data": Case(2, 7, 19, attrs={"data_layout": "NCHW4c", "out_layout": "NHWC", "padding": 1}),
    "blocked groups": Case(1, 6, 18, attrs={"data_layout": "NCHW4c", "out_layout": "NHWC", "groups": 2}),
    "blocked result": Case(2, 12, 40, residual=True, attrs={"data_layout": "NCHW8c", "out_layout": "NCHW16c"}),
    "half a block": Case(2, 3, 8, attrs={"out_layout": "NCHW16c", "activation": ("clip", 1, 9)}),
    "upsampling": Case(2, 9, 17, (5, 7), (2, 2), transposed=True, attrs={**LAST, "strides": 2}),
    "outputs with no taps": Case(2, 9, 17, (5, 7), (1, 2), transposed=True, attrs={**LAST, "strides": (2, 3)}),
    "overlapping phases": Case(1, 4, 10, (5, 7), transposed=True, attrs={**LAST, "strides": 2, "padding": 1}),
    "1-d": Case(3, 5, 26, (47,), (4,), attrs={"data_layout": "NWC", "padding": 2}),
    "3-d": Case(2, 2, 9, (4, 5, 7), (2, 3, 1), attrs={"data_layout": "NDHWC", "padding": 1}),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_each_kind_of_layer(name, dtype):
    case = Case(**vars(CASES[name]) | {"dtype": dtype})
    for item_tiles, at_end in [(1, False), (5, True)]:
        assert_same(run_fenced(case, PixelRuns(Tile(4, 3, 32), item_tiles=item_tiles), at_end), case.expected())


@pytest.mark.parametrize("outputs", [4, 5, 7, 8, 9, 12, 13, 17])
def test_channels_around_the_edges_of_the_vectors_and_panels(outputs):
    case = Case(2, 6, outputs, (3, 5), (1, 1), residual=True, attrs={**LAST, "activation": ("leaky_relu", 0.5)})
    assert_same(run_fenced(case, PixelRuns(Tile(6, 2, 16)), at_end=True), case.expected())


@pytest.mark.parametrize("name", ["x86-avx2", "x86-avx512"])
def test_it_is_chosen_for_short_sums_and_not_for_large_weights(name):
    def chosen(inputs, outputs):
        layer = topi.prepare("conv2d", np.ones((1, 1, inputs, outputs), "f4"), **LAST, target=name)
        return layer.explain(np.ones((1, 30, 40, inputs), "f4")).chosen.name

    assert chosen(20, 120) == "conv2d_nhwc_runs.x86" != chosen(600, 900)
