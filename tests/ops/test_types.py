"""float16, mixed and integer operands."""

import numpy as np
import pytest

import topi
from tests.support.cases import Case, applicable, assert_as_exact_as, assert_same, integers, run_python
from topi.host.cpu import architecture


@pytest.mark.parametrize(
    ("data", "weight", "result"),
    [
        ("float16", "float16", "float16"),
        ("float16", "float32", "float32"),
        ("float32", "float64", "float64"),
        ("uint8", "float16", "float16"),
        ("int16", "float32", "float32"),
        ("float32", "int32", "float64"),
        ("bool", "float32", "float32"),
        ("bool", "bool", "int32"),
        ("uint8", "int8", "int32"),
        ("int8", "int16", "int64"),
        ("uint64", "int64", "int64"),
    ],
)
def test_result_types(data, weight, result):
    data, weight = integers((2, 3, 5, 7), data), integers((4, 3, 2, 3), weight)
    out = topi.conv2d(data, weight, [1, 2, 3, 4], padding=1)
    assert out.dtype == result
    assert_same(out, topi.testing.conv(data, weight, [1, 2, 3, 4], padding=1))


@pytest.mark.parametrize("dtype", ["float16", "int8", "int16"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW8c"])
@pytest.mark.parametrize(("groups", "transposed"), [(1, False), (1, True), (10, False)])
@pytest.mark.sampled(7)
def test_every_kernel_in_every_kind_of_type(target, dtype, layout, groups, transposed):
    attrs = {"data_layout": layout, "groups": groups, "padding": 1, "activation": ("clip", -20, 31)}
    Case(3, 10, 10, dtype=dtype, transposed=transposed, residual=True, attrs=attrs).check(target=target)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize(("channels", "groups"), [(17, 1), (17, 17), (32, 8), (32, 2)])
@pytest.mark.parametrize("residual_dtype", ["float16", "float32"])
@pytest.mark.sampled(3)
def test_float16_in_every_kernel_that_converts_it(layout, channels, groups, residual_dtype):
    attrs = {"data_layout": layout, "groups": groups, "padding": 1}
    case = Case(2, channels, channels, (11, 23), (3, 3), "float16", residual=True, attrs=attrs)
    (data, weight, bias), attrs = case.arguments()
    data[1, 5, 6, 7], attrs["residual"] = np.inf, attrs["residual"].astype(residual_dtype)
    with np.errstate(invalid="ignore"):
        expected = topi.testing.conv(data, weight, bias, **attrs)
    for name in applicable(topi.explain("conv2d", data, weight, bias, **attrs)):
        out = topi.conv2d(data, weight, bias, **attrs, implementation=name)
        assert out.dtype == np.float16
        assert_as_exact_as(name, out, expected)


@pytest.mark.parametrize("kernel_layout", ["OI", "IO"])
@pytest.mark.parametrize("rows", [1, 19])
def test_a_float16_dense_layer(kernel_layout, rows):
    data, weight, residual = (integers(shape, "float16") for shape in [(rows, 70), (45, 70), (rows, 45)])
    given = weight if kernel_layout == "OI" else weight.T.copy()
    attrs = {"kernel_layout": kernel_layout, "residual": residual}
    for name in applicable(topi.explain("dense", data, given, **attrs)):
        assert_same(topi.dense(data, given, **attrs, implementation=name), data.astype(int) @ weight.T + residual)


def test_float16_on_a_cpu_that_has_no_instruction_for_it(clean_environment):
    code = """
    from tests.ops import test_broadcast
    test_broadcast.test_every_float16_survives_and_rounds_as_in_numpy()
    test_broadcast.test_float16_overflows_only_from_halfway_past_its_largest_value()
    """
    if architecture() != "x86_64":
        pytest.skip("every 64-bit Arm CPU has one")
    run_python(code, clean_environment, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="")


def test_float16_is_summed_in_float32():
    # In float16, adding 1 to 2048 changes nothing.
    out = topi.conv1d(np.ones((1, 3000, 2), np.float16), np.ones((1, 3000, 2), np.float16))
    assert (out.dtype, out.item()) == (np.float16, 6000)


def test_int64_keeps_digits_that_a_float_would_lose():
    assert topi.conv1d([[[2**60 + 1, 3]]], [[[3, 1]]], activation=("clip", 0, 2**62 + 1)).item() == 3 * 2**60 + 6


@pytest.mark.parametrize(
    ("data", "weight", "attrs", "message"),
    [
        (
            np.full((1, 70_000, 1), 255, "u1"),
            np.full((1, 70_000, 1), 127, "i1"),
            {},
            "2266950000, which int32.*out_dtype='int64'",
        ),
        (np.full((1, 1, 1), 2**62), np.full((1, 1, 1), -3), {}, "which int64 cannot hold; convert"),
        (np.full((1, 1, 1), 2**63, "u8"), np.ones((1, 1, 1), "u8"), {}, "which int64 cannot hold"),
        (np.ones((1, 1, 1), "i1"), np.ones((1, 1, 1), "i1"), {"bias": [2**31 - 1]}, "which int32 cannot hold"),
        (np.ones((1, 1, 1), "i1"), np.ones((1, 1, 1), "i1"), {"residual": [[[2**31 - 1]]]}, "which int32 cannot hold"),
        (np.full((1, 2, 1), 100, "i1"), np.ones((1, 2, 1), "i1"), {"out_dtype": "int8"}, "200, which int8 cannot hold"),
    ],
)
def test_a_sum_that_could_wrap_is_refused(data, weight, attrs, message):
    with pytest.raises(ValueError, match=f"^conv1d: a sum could reach .*{message}"):
        topi.conv1d(data, weight, **attrs)


def test_sums_are_judged_by_their_values():
    weight = np.full((1, 70_000, 1), 127, np.int8)
    op, small, large = topi.prepare("conv1d", weight), np.full(weight.shape, 3, "u1"), np.full(weight.shape, 255, "u1")
    assert op(small).item() == 70_000 * 127 * 3
    with pytest.raises(ValueError, match="could reach"):
        op(large)
    assert topi.conv1d(large, weight, out_dtype="int64").item() == 70_000 * 127 * 255
    assert topi.conv1d(small, weight, activation="relu6", out_dtype="uint8").item() == 6


def test_spare_lanes_do_not_count_towards_a_wrap():
    data = np.array([[[[5, 2**62]]]])
    assert topi.conv1d(data, [[[4]]], data_layout="NCW2c", sizes={"C": 1}).tolist() == [[[[20, 0]]]]


@pytest.mark.parametrize(
    "attrs", [{"bias": [0.5]}, {"residual": [[[0.5]]]}, {"activation": "sigmoid"}, {"activation": ("clip", 0, 0.5)}]
)
def test_integer_sums_refuse_fractions(attrs):
    with pytest.raises(TypeError, match=r"^conv1d: .*a float"):
        topi.conv1d([[[1]]], [[[1]]], **attrs)
