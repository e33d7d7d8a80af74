"""The planar depthwise kernel. LLVM compiles its masked loads on any CPU."""

import itertools

import numpy as np
import pytest

import topi
from tests.support.cases import Case, assert_same, integers
from tests.support.fences import run_fenced
from topi.schedules import DepthwisePlanes, Tile

WIDE, NARROW = Tile(1, 1, 64), Tile(1, 1, 32)
NAME = "depthwise_conv2d_nchw_shifted.x86"


def depthwise(size, kernel=(3, 3), multiplier=1, residual=False, transposed=False, **attrs):
    return Case(
        2, 5, 5 * multiplier, size, kernel, residual=residual, transposed=transposed, attrs={"groups": 5, **attrs}
    )


CASES = {
    "rows run on": depthwise((11, 7), residual=True, padding=1),
    "uneven padding": depthwise((9, 21), (2, 4), padding=(3, 0, 2, 3)),
    "no padding": depthwise((7, 18), residual=True),
    "only padding under some outputs": depthwise((3, 14), (2, 1), padding=(4, 3)),
    "strided": depthwise((13, 37), multiplier=3, strides=2, padding=1, activation=("clip", -3, 9)),
    "strided down": depthwise((14, 19), strides=(3, 1), padding=1),
    "dilated": depthwise((12, 23), dilation=(3, 2), padding=(3, 2)),
    "dilated and strided": depthwise((12, 41), dilation=(2, 3), strides=2, padding="SAME"),
    "transposed": depthwise((6, 17), (2, 3), transposed=True, dilation=(2, 1)),
    "1-d": depthwise((53,), (5,), residual=True, padding=2),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(
    ("dtype", "tile"),
    [
        ("float32", WIDE),
        *[pytest.param(*each, marks=pytest.mark.sampled(3)) for each in [("float16", NARROW), ("float64", WIDE)]],
    ],
)
def test_each_kind_of_layer(name, dtype, tile):
    case = Case(**vars(CASES[name]) | {"dtype": dtype})
    for band_rows, item_bands, at_end in [(1, 1, False), (2, 5, True), (64, 3, True)]:
        schedule = DepthwisePlanes(tile, band_rows=band_rows, item_bands=item_bands)
        assert_same(run_fenced(case, schedule, at_end), case.expected())


@pytest.mark.parametrize("stride", [1, 2])
def test_widths_around_the_edges_of_the_vectors(stride):
    for height, width in itertools.product([1, 6], [1, 2, 15, 16, 17, 31, 32, 33, 65]):
        case = depthwise((height, width), residual=True, strides=stride, padding=1)
        assert_same(run_fenced(case, DepthwisePlanes(WIDE, band_rows=4, item_bands=3), width % 2), case.expected())


@pytest.mark.parametrize("stride", [1, 2])
def test_a_nan_on_an_edge_reaches_no_other_row_or_plane(stride):
    data, weight = integers((2, 5, 6, 7)), integers((5, 1, 3, 3))
    data[0, 1, 2, -1] = data[0, 2, 3, 0] = data[0, 3, -1, -1] = data[1, 1, 0, 0] = np.nan
    attrs = {"groups": 5, "padding": 1, "strides": stride}
    if "x86" not in topi.Target.available()[0].keys:
        pytest.skip("the row is in the tables of x86")
    out = topi.conv2d(data, weight, **attrs, implementation=NAME)
    np.testing.assert_array_equal(
        out, topi.conv2d(data, weight, **attrs, implementation="depthwise_conv2d_nchw.generic")
    )
    assert 4 <= np.isnan(out).sum() <= 20


def test_it_is_chosen_only_where_masks_are_quick():
    def chosen(target):
        layer = topi.prepare("conv2d", integers((40, 1, 3, 3)), groups=40, padding=1, target=target)
        return layer.explain(integers((1, 40, 9, 11))).chosen.name

    assert chosen("x86-avx512") == NAME != chosen("x86-avx2")
