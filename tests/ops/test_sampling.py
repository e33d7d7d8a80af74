"""Cubic, 1-d and 3-d resizing, and `grid_sample`."""

import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.operators import check, examples, images, sample
from topi import testing

METHODS, PADDINGS = ["nearest", "linear", "cubic"], ["zeros", "border", "reflection"]


@examples(20)
@given(st.integers(1, 3).flatmap(images), st.sampled_from(["cubic", *METHODS]), st.booleans(), st.data())
def test_resizing_any_rank(target, image, method, exclude, draws):
    (data, attrs), mode = image, draws.draw(st.sampled_from(["half_pixel", "align_corners", "asymmetric"]))
    size = [draws.draw(st.integers(1, 23)) for _ in range(len(attrs["sizes"]) - 2)]
    attrs |= {"method": method, "coordinate_transformation_mode": mode, "cubic_exclude": exclude, "cubic_alpha": -0.5}
    op = f"resize{len(size)}d"
    check(
        op, getattr(testing, op)(data, size, **attrs), data, size, **attrs, dtype="float32", exact=False, target=target
    )


@pytest.mark.parametrize(("shape", "size"), [((1, 2, 1, 6000), (1, 9000)), ((1, 2, 3000, 2), (7500, 3))])
def test_a_long_axis_repeats_its_cubic_taps(shape, size):
    data = sample(shape)
    check(
        "resize2d",
        testing.resize2d(data, size, method="cubic"),
        data,
        size,
        method="cubic",
        dtype="float32",
        exact=False,
    )


def test_cubic_overshoot_saturates():
    out = topi.resize1d(np.uint8([[[0, 0, 255, 255]]]), 8, method="cubic")
    assert out.ravel().tolist() == [0, 0, 0, 58, 197, 255, 255, 255]


def grid_of(*shape):
    return np.random.default_rng(0).uniform(-2.5, 2.5, shape).astype(np.float32)


@examples(16)
@given(st.integers(2, 3).flatmap(images), st.sampled_from(METHODS), st.sampled_from(PADDINGS), st.booleans())
def test_sampling_any_layout(target, image, method, padding_mode, align_corners):
    (data, attrs), rank = image, len(image[1]["sizes"]) - 2
    grid = grid_of(attrs["sizes"]["N"], *(2, 3, 47)[-rank:], rank)
    attrs |= {"method": method, "padding_mode": padding_mode, "align_corners": align_corners}
    out = topi.grid_sample(data, grid, **attrs, target=target)
    np.testing.assert_allclose(out, testing.grid_sample(data, grid, **attrs), atol=3e-4)


def test_the_references_agree_with_pytorch():
    torch = pytest.importorskip("torch")
    data, grid = sample((2, 3, 5, 7), "float64"), grid_of(2, 9, 11, 2).astype(float)
    names = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}
    for method, padding, corners in itertools.product(METHODS, PADDINGS, [False, True]):
        expected = torch.nn.functional.grid_sample(
            *map(torch.from_numpy, (data, grid)), names[method], padding, corners
        )
        out = testing.grid_sample(data, grid, method=method, padding_mode=padding, align_corners=corners)
        np.testing.assert_allclose(out, expected, atol=1e-10)
    expected = torch.nn.functional.interpolate(torch.from_numpy(data), (8, 4), mode="bicubic")
    np.testing.assert_allclose(testing.resize2d(data, (8, 4), method="cubic"), expected, atol=1e-10)


@pytest.mark.parametrize("method", METHODS)
def test_wild_points_read_nothing_outside(method):
    data = np.full((1, 1, 3, 4), 5, np.float32)
    grid = np.float32([[[[np.nan, 0], [np.inf, 0], [-1e30, 1e30]]]])
    np.testing.assert_array_equal(topi.grid_sample(data, grid, method=method).ravel(), [np.nan, 0, 0])
    out = topi.grid_sample(data, grid, method=method, padding_mode="border")
    np.testing.assert_array_equal(out.ravel(), [np.nan, 5, 5])
    assert not topi.grid_sample(data * np.inf, grid[:, :, 1:], method=method).any()
