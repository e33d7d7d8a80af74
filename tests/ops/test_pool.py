import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import assert_same, full_range
from tests.support.operators import check, examples, images, laid_out, sample

TYPES = ("float32", "float32", "float32", "float64", "uint8", "int8")


@st.composite
def poolings(draw, rank, dtypes=TYPES):
    data, attrs = draw(images(rank, dtypes))
    kernel, strides, dilation = (draw(st.tuples(*[st.integers(1, most)] * rank)) for most in (5, 4, 2))
    padding = list(draw(st.tuples(*[st.integers(0, 3)] * 2 * rank)))
    for index, axis in enumerate("DHW"[-rank:]):
        padding[index] = max(padding[index], (kernel[index] - 1) * dilation[index] + 1 - attrs["sizes"][axis])
    attrs |= {"strides": strides, "dilation": dilation, "ceil_mode": draw(st.booleans())}
    return data, kernel, attrs | {"padding": draw(st.sampled_from([padding, padding, "SAME", "same_lower"]))}


def rounded_like(data, means):
    return (np.rint(means) if data.dtype.kind != "f" else means).astype(data.dtype)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_sliding(target, rank):
    @examples(16 if rank == 2 else 6)
    @given(poolings(rank), st.booleans())
    def run(pooling, counts_padding):
        data, kernel, attrs = pooling
        check(f"max_pool{rank}d", topi.testing.max_pool(data, kernel, **attrs), data, kernel, **attrs, target=target)
        attrs["count_include_pad"] = counts_padding
        expected = rounded_like(data, topi.testing.avg_pool(data, kernel, **attrs))
        check(f"avg_pool{rank}d", expected, data, kernel, **attrs, target=target)

    run()


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize(("kind", "function"), [("max", np.max), ("avg", np.mean)])
@pytest.mark.sampled(2)
def test_adaptive_and_global(target, rank, kind, function):
    @examples(6)
    @given(images(rank, TYPES), st.tuples(*[st.integers(1, 12)] * rank))
    def run(image, size):
        data, attrs = image
        for name, arguments in [("adaptive", [size]), ("global", [])]:
            expected = topi.testing.adaptive_pool(function, data, *arguments, **attrs)
            check(
                f"{name}_{kind}_pool{rank}d",
                expected,
                data,
                *arguments,
                **attrs,
                dtype=data.dtype,
                exact=kind == "max",
                target=target,
            )

    run()


@pytest.mark.parametrize(
    ("shape", "layout", "kernel", "attrs"),
    [
        ((1, 2, 9001), "NCW", 3, {"strides": 2, "padding": 1}),
        ((1, 9001, 3), "NWC", 5, {"strides": 1, "padding": 2}),
        ((1, 2001, 40), "NWC", 4, {"strides": 3, "ceil_mode": True}),
        ((1, 2, 70_000), "NCW", 30_000, {"strides": 9000}),
        ((1, 2, 11), "NCW", 2, {"strides": 1, "dilation": 2**31 - 1, "padding": (2**31 - 1, 0)}),
    ],
)
def test_long_rows_and_windows(target, shape, layout, kernel, attrs):
    data, attrs = sample(shape), {**attrs, "layout": layout}
    for kind, reference in [("max", topi.testing.max_pool), ("avg", topi.testing.avg_pool)]:
        check(f"{kind}_pool1d", reference(data, kernel, **attrs), data, kernel, **attrs, dtype="float32", target=target)


@pytest.mark.parametrize(("shape", "layout"), [((1, 2, 15_000), "NCW"), ((1, 15_000, 19), "NWC")])
def test_a_long_window_of_equal_terms_stays_accurate(shape, layout):
    """Sums of small integers are exact in float32, so they cannot show that this one is held in float64."""
    data, attrs = np.full(shape, 0.1, np.float32), {"strides": 3000, "layout": layout}
    check("avg_pool1d", topi.testing.avg_pool(data, 7000, **attrs), data, 7000, **attrs, dtype="float32", exact=False)


@pytest.mark.parametrize("size", [(1, 3), (3, 1)])
def test_an_adaptive_pooling_that_is_global_along_one_axis_only(size):
    data = sample((2, 5, 7, 11))
    check("adaptive_max_pool2d", topi.testing.adaptive_pool(np.max, data, size), data, size)


@pytest.mark.parametrize("dtype", ["bool", "int16", "int64", "float16"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_other_types(dtype, layout):
    data, attrs = sample((2, 9, 21, 19), dtype), {"strides": 2, "padding": 1, "layout": layout}
    check("max_pool2d", topi.testing.max_pool(data, 3, **attrs), data, 3, **attrs)
    check(
        "avg_pool2d",
        topi.testing.avg_pool(data, 3, **attrs),
        data,
        3,
        **attrs,
        dtype=dtype if "f" in dtype else float,
        exact=False,
    )


def test_ceil_mode_drops_a_window_with_no_input():
    assert topi.max_pool1d(np.arange(5.0).reshape(1, 1, 5), 2, strides=2, padding=1, ceil_mode=True).tolist() == [
        [[0, 2, 4]]
    ]


def test_an_overhang_never_counts():
    data, attrs = np.ones((1, 1, 6)), {"strides": 2, "padding": 1, "ceil_mode": True}
    assert topi.avg_pool1d(6 * data, 3, **attrs, count_include_pad=True).tolist() == [[[4, 6, 6, 3]]]
    assert topi.avg_pool1d(data, 3, **attrs).tolist() == [[[1, 1, 1, 1]]]


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW16c"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_value_in_every_position(target, layout, value):
    plain = np.zeros((5 * 19, 5 * 19), np.float32)
    np.fill_diagonal(plain, value)  # each channel has it in another cell
    data, attrs = laid_out(plain.reshape(1, -1, 5, 19), "NCHW", layout), {"layout": layout, "sizes": {"C": 95}}
    window = {"strides": (1, 2), "padding": 1, "dilation": (2, 1), **attrs}
    check("max_pool2d", topi.testing.max_pool(data, 3, **window), data, 3, **window, target=target)
    check("avg_pool2d", topi.testing.avg_pool(data, 3, **window), data, 3, **window, dtype="float32", target=target)
    check("global_max_pool2d", topi.testing.adaptive_pool(np.max, data, **attrs), data, **attrs, target=target)


def test_a_window_of_minus_infinity():
    assert (topi.max_pool2d(np.full((1, 9, 4, 20), -np.inf, np.float32), 2, strides=2, padding=1) == -np.inf).all()


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW16c", "NHCW"])
@pytest.mark.parametrize(("dtype", "rounding"), [("uint8", "even"), ("int8", "upward"), ("int8", "tonearest")])
@pytest.mark.sampled(3)
def test_quantized(any_target, layout, dtype, rounding):
    data = laid_out(full_range((2, 21, 9, 13), dtype), "NCHW", layout)
    attrs = {"layout": layout, "sizes": {"C": 21}, "input_zero_point": 7}
    window = {"strides": 2, "padding": 1}
    largest = topi.testing.max_pool(topi.testing.layout_transform(data, layout, "NCHW", sizes={"C": 21}), 2, **window)
    check("qnn.max_pool2d", topi.testing.layout_transform(largest, "NCHW", layout, fill=7), data, 2, **window, **attrs)
    for scales in ({}, {"input_scale": 0.3, "output_scale": 0.2, "output_zero_point": 19}):
        own = {**attrs, **scales, "rounding": rounding}
        expected = topi.testing.qnn.avg_pool2d(data, 2, **window, count_include_pad=True, **own)
        check("qnn.avg_pool2d", expected, data, 2, **window, count_include_pad=True, **own, target=any_target)
        check(
            "qnn.global_avg_pool2d",
            topi.testing.qnn.avg_pool2d(data, (9, 13), strides=1, **own),
            data,
            **own,
            target=any_target,
        )


def test_shapes():
    assert topi.infer_shape("max_pool2d", (None, 2, None, 9, 8), 3, strides=2, layout="NCHW8c") == (None, 2, None, 4, 8)
    assert topi.infer_shape("adaptive_avg_pool2d", (1, 3, None, None), (2, 5)) == (1, 3, 2, 5)
    assert_same(topi.avg_pool2d(np.ones((0, 3, 4, 6)), 2, strides=2), np.ones((0, 3, 2, 3)))


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ({"pool_size": 6}, "along H the window covers 6 elements"),
        ({"pool_size": 0}, "pool_size must be at least 1"),
        ({"strides": (1, 2, 3)}, "strides takes one number, or 2"),
        ({"ceil_mode": "no"}, "ceil_mode must be True or False"),
        ({"layout": "NCW"}, "must have exactly the axes N, C, H, W"),
        ({"layout": "NCHW4c"}, "4 dimensions, but layout NCHW4c has 5"),
        ({"count_include_pad": True}, "no attribute count_include_pad"),
    ],
)
def test_mistakes(attrs, message):
    with pytest.raises((ValueError, TypeError), match=f"^max_pool2d: .*{message}"):
        topi.max_pool2d(np.ones((1, 2, 5, 7)), **{"pool_size": 2, "strides": 2, **attrs})
