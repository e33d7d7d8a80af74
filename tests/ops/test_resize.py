import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given, strategies as st

import topi
from tests.support.cases import assert_same
from tests.support.operators import check, examples, images, sample

MODES = [
    "half_pixel",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
]
ROUNDINGS = [None, "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]


@examples(16)
@given(
    images(dtypes=("float32", "float32", "float64", "uint8")),
    st.tuples(st.integers(1, 30), st.integers(1, 60)),
    st.sampled_from(MODES),
    st.sampled_from(ROUNDINGS),
)
def test_against_the_reference(target, image, size, mode, rounding):
    data, attrs = image
    attrs |= {"coordinate_transformation_mode": mode, "rounding_method": rounding}
    for method in ("nearest_neighbor", "linear"):
        expected = topi.testing.resize2d(data, size, method=method, **attrs)
        check(
            "resize2d",
            expected,
            data,
            size,
            method=method,
            **attrs,
            dtype=data.dtype,
            exact=method != "linear",
            target=target,
        )


@pytest.mark.parametrize(("mode", "grid_mode"), [("half_pixel", True), ("align_corners", False)])
@pytest.mark.parametrize("size", [(14, 4500), (3, 350)])
def test_against_scipy(mode, grid_mode, size):
    data = sample((1, 2, 7, 1500), "float64")
    expected = scipy.ndimage.zoom(
        data, (1, 1, size[0] / 7, size[1] / 1500), order=1, mode="nearest", grid_mode=grid_mode
    )
    np.testing.assert_allclose(topi.resize2d(data, size, coordinate_transformation_mode=mode), expected, atol=1e-9)


def test_nearest_by_a_whole_factor_repeats():
    data = sample((2, 3, 5, 7), "int64") << 55
    expected = data.repeat(2, axis=2).repeat(3, axis=3)
    check("upsampling", expected, data, 2, 3)
    check("resize2d", expected, data, scales=(2, 3), method="nearest")


def test_scales_place_the_outputs():
    row = np.arange(5.0).reshape(1, 1, 1, 5)
    assert topi.resize2d(row, scales=(1, 0.5)).tolist() == [[[[0.5, 2.5]]]]
    assert topi.resize2d(row, scales=(1, 0.5), coordinate_transformation_mode="half_pixel_symmetric").tolist() == [
        [[[1, 3]]]
    ]
    assert topi.resize2d(row, scales=(1, np.float32(1.4))).shape == (1, 1, 1, 7)
    assert_same(
        topi.upsampling(row, 1, 1.8, method="bilinear", align_corners=True), np.arange(9).reshape(1, 1, 1, 9) / 2
    )


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_a_cell_of_weight_zero_is_no_tap(target, layout):
    data = sample((1, 9, 10, 11))
    data[0, 3, 4, 5], data[0, 7, 2, 2] = np.inf, np.nan
    attrs = {"coordinate_transformation_mode": "asymmetric", "layout": layout}
    size = 2 * np.array(data.shape[2:] if layout == "NCHW" else data.shape[1:3])
    check(
        "resize2d",
        topi.testing.resize2d(data, size, **attrs),
        data,
        tuple(size),
        **attrs,
        dtype="float32",
        target=target,
    )


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ({}, "either size or scales"),
        ({"size": 0}, "size must be at least 1"),
        ({"scales": 0.1}, "turns 5 pixels into 0"),
        ({"scales": np.nan}, "scales must be a number"),
        ({"size": 3, "method": "lanczos"}, "method must be one of"),
    ],
)
def test_mistakes(attrs, message):
    with pytest.raises(ValueError, match=f"^resize2d: .*{message}"):
        topi.resize2d(np.ones((1, 2, 5, 7)), **attrs)


@pytest.mark.parametrize(("width", "times"), [(7, 2), (21, 2), (13, 3), (1500, 3), (9, 7)])
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_whole_repeats_of_each_pixel(target, width, times, dtype):
    data = sample((2, 3, 5, width), dtype)
    expected, size = data.repeat(2, axis=2).repeat(times, axis=3), (10, width * times)
    attrs = {"method": "nearest_neighbor", "coordinate_transformation_mode": "asymmetric"}
    check("resize2d", expected, data, size, **attrs, dtype=dtype, target=target)
