"""Inputs that other libraries got wrong, each with its right result."""

import numpy as np
import pytest

import topi
from tests.cases import assert_same, integers


def floats(values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("data_type", "weight_type", "result"), [("float32", "float32", "float32"), ("uint8", "int8", "int32")]
)
def test_hwio_is_not_read_as_hwoi(any_target, data_type, weight_type, result):
    data, weight = np.array([[[[1, 2]]]], data_type), np.array([[[[1, 2, 3], [4, 5, 6]]]], weight_type)
    out = topi.conv2d(data, weight, data_layout="NHWC", kernel_layout="HWIO", target=any_target)
    assert (out.dtype, out.ravel().tolist()) == (result, [9, 12, 15])


def test_same_counts_dilation(any_target):
    data, weight = integers((1, 2, 5, 22)), integers((4, 2, 1, 3))
    out = topi.conv2d(data, weight, padding="SAME", dilation=2, target=any_target)
    assert_same(out, topi.testing.conv(data, weight, padding=(0, 2), dilation=2))
    assert out.shape[3] == 22


def test_same_total_below_zero(any_target):
    out = topi.conv2d(floats([[[[0, 1, 2, 3]]]]), floats([[[[1]]]]), padding="SAME", strides=4, target=any_target)
    assert out.tolist() == [[[[0]]]]


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW16c"])
def test_padding_wider_than_the_input(any_target, layout):
    data = topi.layout_transform(integers((2, 64, 1, 1)), "NCHW", layout)
    attrs = {"data_layout": layout, "kernel_layout": "OIHW", "out_layout": "NCHW", "target": any_target}
    out = topi.conv2d(data, integers((1, 64, 125, 1)), floats([7]), strides=2, padding=63, **attrs)
    assert_same(out, np.full((2, 1, 2, 64), 7))


def test_the_largest_attributes(any_target):
    big = 2**31 - 1
    for layout in ("NCHW", "NHWC"):
        attrs = {"data_layout": layout, "kernel_layout": "OIHW", "target": any_target}
        out = topi.conv2d(floats([[[[3]]]]), np.ones((1, 1, 1, 1), "f4"), strides=big, padding=big, **attrs)
        assert out.ravel().tolist() == [0, 0, 0, 0, 3, 0, 0, 0, 0]
        out = topi.conv2d(floats([[[[3]]]]), np.ones((1, 1, 3, 3), "f4"), dilation=big, padding=big, **attrs)
        assert out.ravel().tolist() == [3]


def test_stride_zero_weight(any_target):
    weight = np.broadcast_to(np.float32(1), (2, 1, 1, 1))
    assert topi.conv2d(floats([[[[1]]]]), weight, target=any_target).ravel().tolist() == [1, 1]


def test_empty_batch(any_target):
    out = topi.conv2d(
        np.ones((0, 28, 28, 1), "f4"),
        np.ones((5, 5, 1, 32), "f4"),
        data_layout="NHWC",
        padding="SAME",
        target=any_target,
    )
    assert (out.shape, out.dtype) == ((0, 28, 28, 32), np.float32)
