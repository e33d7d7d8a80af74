import numpy as np
import pytest

import topi
from tests.cases import assert_same, integers


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("batch", "inputs", "outputs"), [(1, 1500, 203), (1, 5, 3), (2, 1, 70), (67, 130, 41), (0, 4, 5)]
)
def test_values(target, dtype, batch, inputs, outputs):
    data, weight, bias, residual = (
        integers(shape, dtype) for shape in [(batch, inputs), (outputs, inputs), (outputs,), (batch, outputs)]
    )
    expected = np.maximum(data @ weight.T + bias + residual, 0)
    assert topi.infer_shape("dense", (None, inputs), weight.shape) == (None, outputs)
    assert_same(topi.testing.dense(data, weight, bias, residual=residual, activation="relu"), expected)
    assert_same(topi.dense(data, weight, bias, residual=residual, activation="relu", target=target), expected)
    assert_same(
        topi.prepare("dense", weight, bias, activation="relu", target=target)(data, residual=residual), expected
    )


@pytest.mark.parametrize("layout", ["CN", "NC8c", "NC2n"])
@pytest.mark.parametrize("kernel_layout", ["IO", "OI16o"])
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_layouts(layout, kernel_layout, dtype):
    data, weight, transform = integers((6, 21), dtype), integers((19, 21), dtype), topi.testing.layout_transform
    attrs = {"data_layout": layout, "kernel_layout": kernel_layout, "sizes": {"C": 21, "O": 19}}
    out = topi.dense(transform(data, "NC", layout), transform(weight, "OI", kernel_layout), **attrs)
    assert_same(out, transform(data.astype(int) @ weight.T, "NC", layout))


def test_mistakes():
    with pytest.raises(topi.ShapeError, match=r"^dense: .*would fit kernel_layout IO$"):
        topi.dense(np.ones((2, 3)), np.ones((3, 5)))
    with pytest.raises(TypeError, match=r"^dense: there is no attribute strides"):
        topi.prepare("dense", np.ones((3, 5)), strides=2)
