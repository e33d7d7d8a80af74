"""8-bit operands over their whole range, at tolerance 0."""

import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import topi
from tests.support.cases import assert_same, check_quantized, full_range
from tests.support.generators import ANY_GROUPS, convolutions
from tests.support.operators import examples
from topi.core import target as targets
from topi.schedules import x86
from topi.schedules.targets import MODELS

PAIRS = list(itertools.product(["uint8", "int8"], repeat=2))
ROUNDINGS = ["even", "upward", "tonearest"]
SCALES = {"input_scale": 0.5, "kernel_scale": 0.25, "output_scale": 64.0, "out_dtype": "uint8"}


def check(op, data, weight, bias=None, *, target=None, **attrs):
    """Every implementation of a `topi.qnn` operator against the reference; returns the chosen one's name."""
    out = getattr(topi.qnn, op)(data, weight, bias, **attrs, target=target)
    assert_same(out, check_quantized(op, data, weight, bias, **attrs, target=target))
    return topi.explain(f"qnn.{op}", data, weight, bias, **attrs, target=target).chosen.name


def check_case(case, pair, attrs, target):
    (data, weight, _), geometry = dataclasses.replace(case, residual=False).arguments()
    # Spare lanes get random values too, which must not count.
    data, weight = full_range(data.shape, pair[0]), full_range(weight.shape, pair[1])
    bias = np.random.default_rng(0).integers(-30_000, 30_000, case.outputs, np.int32) if case.bias else None
    return check(case.op, data, weight, bias, target=target, **{**geometry, "activation": None, **attrs})


def any_value(dtype):
    limits = np.iinfo(dtype)
    return st.sampled_from([0, limits.min, limits.max]) | st.integers(limits.min, limits.max)


@st.composite
def quantizations(draw, pair, channels, out_dtype):
    def per_channel(values):
        return draw(values | st.lists(values, min_size=channels, max_size=channels))

    attrs = {"input_zero_point": draw(any_value(pair[0])), "kernel_zero_point": per_channel(any_value(pair[1]))}
    if out_dtype == "int32":
        return attrs | {"activation": draw(st.sampled_from([None, "relu"]))}
    return attrs | {
        "out_dtype": out_dtype,
        "input_scale": 0.02,
        "kernel_scale": per_channel(st.floats(1e-4, 1e-2)),
        "output_scale": draw(st.floats(0.02, 0.5)),
        "output_zero_point": draw(any_value(out_dtype)),
        "rounding": draw(st.sampled_from(ROUNDINGS)),
        "activation": draw(st.sampled_from([None, "relu", "relu6", ("clip", -1.3, 2.9)])),
    }


def check_any(draws, target, out_dtypes):
    case = draws.draw(st.booleans().flatmap(lambda transposed: convolutions(2, transposed, ANY_GROUPS, ["int8"])))
    pair = draws.draw(st.sampled_from(PAIRS))
    check_case(
        case, pair, draws.draw(quantizations(pair, case.outputs, draws.draw(st.sampled_from(out_dtypes)))), target
    )


@examples(16)
@given(draws=st.data())
@pytest.mark.eight_bit
def test_any_requantised_convolution(target, draws):
    check_any(draws, target, ["uint8", "int8"])


@pytest.mark.slow
@settings(max_examples=400)
@given(draws=st.data())
@pytest.mark.eight_bit
def test_many_more_with_int32_results_too(target, draws):
    check_any(draws, target, ["uint8", "int8", "int32"])


@pytest.mark.slow
@pytest.mark.parametrize("dot", ["widening", "portable"])
@examples(10)
@given(draws=st.data())
def test_other_cpus_encodings_at_the_widest_vectors(dot, draws):
    """VNNI's packing and tiles with the portable product, which has the same operands."""
    with pytest.MonkeyPatch.context() as patch:
        # A target whose registers any CPU has, scheduled as AVX-512 is.
        patch.setitem(targets.INSTRUCTION_SETS, f"wide-{dot}", targets.InstructionSet("x86", 16, 32, dot, ()))
        patch.setitem(MODELS, f"wide-{dot}", x86.AVX512)
        check_any(draws, f"wide-{dot}", ["uint8"])


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW16c"])
@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "kernel", "attrs"),
    [
        ("conv2d", 70, 37, (3, 2), {"padding": 1}),
        ("conv2d", 64, 48, (1, 1), {"strides": 2}),
        ("conv2d", 3, 32, (7, 5), {"strides": 2, "padding": 3}),
        ("conv2d", 43, 43, (3, 5), {"groups": 43, "padding": 1}),
        ("conv2d", 36, 36, (3, 2), {"groups": 9, "padding": 1}),
        ("conv2d_transpose", 24, 20, (4, 3), {"strides": 2, "padding": 1}),
    ],
)
@pytest.mark.sampled(12)
def test_every_pair_in_every_kind_of_layer(any_target, pair, layout, op, inputs, outputs, kernel, attrs):
    data = topi.layout_transform(full_range((2, inputs, 17, 21), pair[0]), "NCHW", layout, fill=77)
    transposed = op != "conv2d"
    weight = full_range(
        (inputs, outputs, *kernel) if transposed else (outputs, inputs // attrs.get("groups", 1), *kernel), pair[1]
    )
    attrs = {**attrs, "data_layout": layout, "kernel_layout": "IOHW" if transposed else "OIHW", "sizes": {"C": inputs}}
    out = getattr(topi, op)(data, weight, **attrs, target=any_target)
    assert out.dtype == np.int32
    assert_same(out, getattr(topi.testing.qnn, op)(data, weight, **attrs))
    sums = getattr(topi.testing.qnn, op)(data, weight, **attrs, input_zero_point=100)
    attrs |= {**SCALES, "input_zero_point": 100, "output_zero_point": 128}
    # Some results must saturate, but if most did, almost any sums would pass.
    unit = attrs["input_scale"] * attrs["kernel_scale"]
    attrs["output_scale"] = unit * np.quantile(np.abs(sums[sums != 0]), 0.9) / 127
    expected = getattr(topi.testing.qnn, op)(data, weight, **attrs)
    assert 0 < np.isin(expected, [0, 255]).mean() < 0.5
    assert_same(topi.prepare(f"qnn.{op}", weight, **attrs, target=any_target)(data), expected)


@pytest.mark.parametrize("pair", PAIRS, ids="-".join)
def test_the_extremes_never_saturate(any_target, pair):
    for x, w in itertools.product(*[(np.iinfo(dtype).min, np.iinfo(dtype).max) for dtype in pair]):
        data, weight = np.full((3, 2500), x, pair[0]), np.full((19, 2500), w, pair[1])
        assert_same(topi.dense(data, weight, target=any_target), np.full((3, 19), 2500 * int(x) * int(w)))


def test_the_packed_1x1_kernel_honours_the_kernel_layout(any_target):
    data, weight = full_range((1, 7, 7, 832), "uint8"), full_range((1, 1, 832, 384), "int8")
    expected, other = data.astype(int) @ weight[0, 0].astype(int), np.ones((1, 7, 7, 384), np.int32)
    for layout, kernel in [("HWIO", weight), ("HWOI", weight.swapaxes(2, 3).copy())]:
        attrs = {"data_layout": "NHWC", "kernel_layout": layout, "target": any_target}
        attrs["implementation"] = "conv2d_nhwc_pack_int8.generic"
        difference = topi.conv2d(data, kernel, **attrs) - other
        assert difference.dtype == np.int32
        assert_same(difference, expected - 1)


@pytest.mark.parametrize(("inputs", "outputs"), [(16, 16), (8, 8), (4, 16)])
def test_the_direct_blocked_call(inputs, outputs):
    data, weight = full_range((2, 32, 7, 9), "uint8"), full_range((48, 32, 3, 2), "int8")
    layout, out_layout = f"NCHW{inputs}c", f"NCHW{outputs}c"
    blocked = (
        topi.layout_transform(data, "NCHW", layout),
        topi.layout_transform(weight, "OIHW", f"OIHW{inputs // 4}i{outputs}o4i"),
    )
    out = topi.nn.conv2d_NCHWc_int8(*blocked, 1, 1, 1, layout, out_layout, "int32")
    assert_same(out, topi.testing.conv(data, weight, padding=1, out_layout=out_layout))
    with pytest.raises(topi.LayoutError, match="multiple of 4"):
        topi.nn.conv2d_NCHWc_int8(*blocked, 1, 1, 1, "NCHW2c", out_layout)


def test_padding_stands_for_the_zero_point(any_target):
    data, weight = np.full((1, 1, 2, 2), 128, np.uint8), np.ones((1, 1, 3, 3), np.int8)
    assert not topi.qnn.conv2d(data, weight, padding=1, input_zero_point=128, target=any_target).any()
    # A kernel this large has the image padded, in place of its taps skipped.
    data, weight = full_range((1, 6, 9, 11), "uint8"), full_range((20, 6, 9, 13), "uint8")
    attrs = {"padding": "SAME", "input_zero_point": 9, "kernel_zero_point": 3, "target": any_target}
    assert topi.explain("qnn.conv2d", data, weight, **attrs).schedule.pads
    check("conv2d", data, weight, **attrs)


@pytest.mark.parametrize(
    ("rounding", "expected"), [("even", [0, 2, 2, -2]), ("upward", [1, 2, 3, -1]), ("tonearest", [1, 2, 3, -2])]
)
def test_ties(any_target, rounding, expected):
    sums = np.array([1, 3, 5, -3], np.int32)
    assert topi.qnn.requantize(sums, 0.5, 0, 1, 0, rounding=rounding).tolist() == expected
    assert topi.testing.qnn.requantize(sums, 0.5, 0, 1, 0, rounding=rounding).tolist() == expected
    attrs = {"input_scale": 0.5, "kernel_scale": 1, "output_scale": 1, "out_dtype": "int8", "output_zero_point": 3}
    out = topi.qnn.dense(
        np.ones((1, 1), np.uint8), sums.astype(np.int8)[:, None], rounding=rounding, target=any_target, **attrs
    )
    assert (out[0] - 3).tolist() == expected
    # These are enough rows and columns to put each tie in every vector of a tile.
    weight = np.resize(sums.astype(np.int8), (72, 1))
    out = topi.qnn.dense(np.ones((29, 1), np.uint8), weight, rounding=rounding, target=any_target, **attrs)
    assert (out - 3).tolist() == [expected * 18] * 29


@pytest.mark.parametrize("batch", [1, 2, 13])
@pytest.mark.eight_bit
def test_dense(target, batch):
    data, weight = full_range((batch, 203), "int8"), full_range((150, 203), "uint8")
    attrs = {
        **SCALES,
        "kernel_scale": np.linspace(0.01, 0.2, 150),
        "input_zero_point": -5,
        "kernel_zero_point": np.arange(150),
    }
    assert check("dense", data, weight, np.arange(150), target=target, **attrs) == "dense_pack_int8.generic"


@pytest.mark.parametrize(("out_dtype", "zero_point"), [("uint8", 9), ("int8", -120)])
def test_a_clip_wider_than_the_result_still_saturates(out_dtype, zero_point):
    data, weight = np.full((1, 1), 10, np.uint8), np.int8([[-100], [-1], [0], [100]])
    attrs = {"input_scale": 1, "kernel_scale": 1, "output_scale": 1, "output_zero_point": zero_point}
    out = topi.qnn.dense(data, weight, **attrs, out_dtype=out_dtype, activation=("clip", -500, 500))
    limits = np.iinfo(out_dtype)
    assert out.tolist() == [[limits.min, limits.min, zero_point, limits.max]]


def test_clipping_int32_sums_in_real_units():
    data, weight = full_range((5, 7), "uint8"), full_range((9, 7), "int8")
    out = topi.qnn.dense(data, weight, input_scale=0.5, kernel_scale=2**-10, activation="relu6")
    assert_same(out, np.clip(data.astype(int) @ weight.T, 0, 6 * 2**11))


def test_a_registered_implementation_is_requantised():
    def make(workload, weight):
        return lambda data, out: np.matmul(data - workload.quantization.input_zero_point, weight.T, out=out)

    with topi.strategy.register("qnn.dense", "matmul", make):
        operands = full_range((5, 7), "uint8"), full_range((19, 7), "int8"), np.arange(19)
        assert (
            check("dense", *operands, **SCALES, input_zero_point=3, output_zero_point=99, activation="relu") == "matmul"
        )


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"input_zero_point": 256}, ValueError, "input_zero_point 256 is outside uint8"),
        ({"input_zero_point": -1}, ValueError, "input_zero_point -1 is outside uint8"),
        ({"input_zero_point": 1.5}, ValueError, "input_zero_point must be an integer"),
        ({"input_zero_point": [1, 2, 3]}, ValueError, "input_zero_point must be an integer, not"),
        ({"kernel_zero_point": [0, 0, 0, 128]}, ValueError, "kernel_zero_point 128 is outside int8"),
        ({"output_zero_point": -1}, ValueError, "output_zero_point -1 is outside uint8"),
        ({"input_scale": 0}, ValueError, "input_scale must be positive and finite"),
        (
            {"kernel_scale": [1, 1, np.nan, 1]},
            ValueError,
            "kernel_scale must be positive and finite in float32, not nan",
        ),
        ({"output_scale": 1e39}, ValueError, "output_scale must be positive and finite"),
        ({"input_scale": 1e30, "output_scale": 1e-30}, ValueError, "too large for float32"),
        ({"kernel_scale": [1, 1, 1]}, topi.ShapeError, "kernel_scale has 3 values.*each of 4 channels"),
        ({"kernel_zero_point": [1, 1]}, topi.ShapeError, "kernel_zero_point has 2 values"),
        ({"kernel_scale": None}, ValueError, "needs all three scales, but lacks kernel_scale"),
        ({"out_dtype": "int32"}, ValueError, "takes no output_scale"),
        ({"out_dtype": "float32"}, TypeError, "out_dtype must be int32, uint8 or int8"),
        ({"rounding": "down"}, ValueError, "rounding must be one of"),
        ({"activation": "silu"}, ValueError, "silu does not fuse"),
        (
            {"out_dtype": None, "output_scale": None, "input_scale": None, "activation": "relu6"},
            ValueError,
            "real units",
        ),
        ({"residual": np.ones((1, 4, 4, 6), np.uint8)}, TypeError, "takes no residual"),
        ({"data": np.ones((1, 3, 5, 6), np.float32)}, TypeError, "data has type float32, but must be uint8 or int8"),
        ({"weight": np.ones((4, 3, 2, 1), np.int16)}, TypeError, "weight has type int16"),
        ({"bias": np.ones(4)}, TypeError, "bias has type float64"),
        ({"bias": np.full(4, 2**31 - 3)}, ValueError, "a sum could reach 2147483651, which int32 cannot hold"),
    ],
)
def test_bad_calls(changes, error, message):
    arguments = {"data": np.ones((1, 3, 5, 6), np.uint8), "weight": np.ones((4, 3, 2, 1), np.int8), **SCALES}
    with pytest.raises(error, match=rf"^qnn\.conv2d: .*{message}"):
        topi.qnn.conv2d(**{**arguments, **changes})


def test_overflow_counts_the_zero_points():
    data, weight = np.zeros((1, 40_000), np.uint8), np.zeros((1, 40_000), np.uint8)
    assert topi.qnn.dense(data, weight, input_zero_point=255, kernel_zero_point=200).item() == 40_000 * 255 * 200
    with pytest.raises(ValueError, match="a sum could reach 2601000000"):
        topi.qnn.dense(data, weight, input_zero_point=255, kernel_zero_point=255)
