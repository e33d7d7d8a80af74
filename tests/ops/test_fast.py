"""The contract of precision="fast"."""

import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import Case, applicable, assert_same
from tests.support.fences import fenced, hostile_memory
from tests.support.generators import ANY_GROUPS, convolutions
from tests.support.operators import examples
from topi import graph
from topi.nn import conv2d_nhwc
from topi.schedules import ScaledInt16, Tile, WinogradInt16

pytestmark = pytest.mark.skipif("x86" not in topi.Target().keys, reason="only x86 rounds to 16 bits")

BOUND = 1e-3
NHWC = {"data_layout": "NHWC", "kernel_layout": "HWIO", "padding": 1}
MAGNITUDES = [1e-30, 1e-19, 1e-12, 1, 1e19, 1e30]


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def rms(array):
    return np.sqrt(np.mean(np.square(array, dtype=np.float64)))


def assert_within_bound(actual, expected, bound=BOUND):
    assert actual.shape == expected.shape
    assert rms(actual.astype(np.float64) - expected) <= bound * rms(expected)


# Each row has its operator, the shapes of its operands with a batch first, and its attributes.
ROWS = {
    "conv2d_int16.x86": ("conv2d", [(3, 9, 11, 37), (3, 3, 37, 21)], NHWC),
    "conv2d_winograd_int16.x86": ("conv2d", [(3, 9, 11, 150), (3, 3, 150, 21)], NHWC),
    "dense_int16.x86": ("dense", [(13, 700), (21, 700)], {}),
    "matmul_int16.x86": ("matmul", [(3, 13, 300), (3, 300, 21)], {}),
}
every_row = pytest.mark.parametrize("row", ROWS)


def operands_of(row):
    return [normal(*shape) for shape in ROWS[row][1]]


def fast(row, *operands, **more):
    op, _, attrs = ROWS[row]
    return getattr(topi, op)(*operands, **attrs, precision="fast", implementation=row, **more)


def direct(row, *operands, **more):
    op, _, attrs = ROWS[row]
    return getattr(topi, op)(*[each.astype(np.float64) for each in operands], **attrs, precision="high", **more)


@examples(80)
@given(
    case=st.tuples(st.integers(1, 3), st.booleans()).flatmap(
        lambda kind: convolutions(
            *kind, st.one_of(ANY_GROUPS, st.tuples(*[st.integers(1, 2), *[st.integers(16, 40)] * 2])), ["float32"]
        )
    ),
    at_end=st.booleans(),
)
def test_any_convolution_between_protected_pages(case, at_end):
    (operands, attrs), expected = case.arguments(), case.expected()
    attrs["precision"] = "fast"
    for name in applicable(topi.explain(case.op, *operands, **attrs)):
        if "int16" in name:
            guarded = [each if each is None else fenced(each, at_end) for each in operands]
            out = fenced(np.full(expected.shape, np.nan, np.float32), at_end)
            with hostile_memory(at_end):
                getattr(topi, case.op)(*guarded, **attrs, implementation=name, out=out)
            # A small result of small integers may cancel to nearly nothing.
            assert rms(out - expected) <= BOUND * max(rms(expected), 30), name


@examples(50)
@given(
    schedule=st.builds(
        ScaledInt16, st.just(Tile(3, 2, 32)), *[st.booleans()] * 2, st.integers(1, 1024), *[st.integers(1, 5)] * 3
    )
)
def test_any_schedule(schedule):
    case = Case(2, 23, 51, bias=False, attrs=NHWC | {"strides": (2, 1)})
    (data, weight, _), _ = case.arguments()
    assert_within_bound(conv2d_nhwc(data, weight, (2, 1), 1, 1, schedule=schedule), case.expected())


@pytest.mark.parametrize("schedule", [ScaledInt16(Tile(6, 4, 64)), WinogradInt16(Tile(6, 4, 64), chunk_channels=96)])
def test_the_widest_vectors_on_any_x86(schedule):
    data, weight = operands_of("conv2d_winograd_int16.x86")
    result = conv2d_nhwc(data, weight, 1, 1, 1, schedule=schedule)
    assert_within_bound(result, direct("conv2d_int16.x86", data, weight))


@every_row
@pytest.mark.eight_bit
def test_the_bound_at_any_magnitude(row, target):
    if "x86" not in topi.Target(target).keys:
        pytest.skip("the target has no such row")
    data, weight = operands_of(row)
    for magnitude in MAGNITUDES:
        for operands in [(np.abs(data) * np.float32(magnitude), weight), (data, weight * np.float32(magnitude))]:
            result, expected = fast(row, *operands, target=target), direct(row, *operands)
            assert_within_bound(result, expected)
            assert rms(result - expected) > 1e-5 * rms(expected)  # It did not fall back on floats.


@every_row
def test_each_image_and_each_filter_keeps_its_own_precision(row):
    data, weight = operands_of(row)
    data[0] *= 1e20
    data[1] *= 1e-20
    (weight[3] if row.startswith("dense") else weight[..., 3])[...] *= 1e9
    result, expected = fast(row, data, weight), direct(row, data, weight)
    for image in range(3):
        assert_within_bound(result[image, ..., 4:], expected[image, ..., 4:])


@every_row
def test_an_outlier_channel(row):
    data, weight = operands_of(row)
    data[..., 5] *= 1000
    assert_within_bound(fast(row, data, weight), direct(row, data, weight))


@every_row
def test_float16(row):
    operands = [each.astype(np.float16) for each in operands_of(row)]
    result = fast(row, *operands)
    assert result.dtype == np.float16
    assert_within_bound(result, direct(row, *operands))


@pytest.mark.parametrize("terms", [1, 2, 16, 255, 256, 1024, 5000])
@pytest.mark.parametrize("chunk", [256, 1024])
def test_no_sum_wraps_when_pixels_are_parallel_to_the_weights(terms, chunk):
    signs = np.sign(normal(terms))
    vectors = np.float32(
        [np.ones(terms), -np.ones(terms), signs, normal(terms), np.arange(terms) == 0, normal(terms) ** 9]
    )
    schedule = ScaledInt16(Tile(3, 2, 32), chunk_terms=chunk)
    data, weight = vectors.reshape(1, 2, 3, terms), vectors.T.reshape(1, 1, terms, 6)
    result = conv2d_nhwc(data, weight, 1, 0, 1, schedule=schedule).reshape(6, 6)
    lengths = np.linalg.norm(vectors.astype(np.float64), axis=1)
    np.testing.assert_allclose(
        result / np.outer(lengths, lengths), vectors @ vectors.T / np.outer(lengths, lengths), atol=1e-3
    )


def test_no_sum_wraps_in_winograds_domain():
    data, weight = np.ones((1, 12, 14, 512), np.float32), np.ones((3, 3, 512, 19), np.float32)
    assert_within_bound(fast("conv2d_winograd_int16.x86", data, weight), direct("conv2d_int16.x86", data, weight))


@every_row
def test_zero_pixels_and_zero_filters(row):
    data, weight = operands_of(row)
    data[1] = (weight[2] if row.startswith("dense") else weight[..., 2])[...] = 0
    result = fast(row, data, weight)
    assert not result[1].any()
    assert not result[..., 2].any()
    assert_within_bound(result, direct(row, data, weight))


@every_row
@pytest.mark.parametrize("side", [0, 1])
def test_nan_and_infinity_lie_where_direct_sums_put_them(row, side):
    operands, rng = operands_of(row), np.random.default_rng(side)
    # An infinite weight is at the middle tap, which meets no padding.
    spoilt = operands[1][1, 1] if side and row.startswith("conv") else operands[side]
    spoilt.flat[rng.choice(spoilt.size, 7, replace=False)] = [np.nan, *[np.inf, -np.inf] * 3]
    more = {} if row.startswith("matmul") else {"activation": "relu"}
    result, expected = fast(row, *operands, **more), direct(row, *operands, **more)
    is_finite = np.isfinite(expected)
    assert 0 < is_finite.mean() < 1
    np.testing.assert_array_equal(np.where(np.isfinite(result), 0, result), np.where(is_finite, 0, expected))
    assert_within_bound(result[is_finite], expected[is_finite])


@every_row
def test_the_same_bits_at_any_thread_count_and_beside_any_images(row):
    data, weight = operands_of(row)
    data, weight = np.concatenate([data] * 9), np.concatenate([weight] * 9) if row.startswith("matmul") else weight
    expected = fast(row, data, weight)
    assert_same(expected[-len(data) // 9 :], expected[: len(data) // 9])
    topi.set_num_threads(1)
    assert_same(fast(row, data, weight), expected)
    data[0], data[2] = np.nan, 1e30
    assert_same(fast(row, data, weight)[1], expected[1])


def attend(*operands, **attrs):
    return topi.attention(*operands, **attrs, precision="fast", implementation="attention_int16.x86")


def attend_exactly(*operands, **attrs):
    return topi.attention(*[each.astype(np.float64) for each in operands[:3]], *operands[3:], **attrs)


@examples(30)
@given(st.tuples(*[st.integers(1, 300)] * 2, *[st.integers(1, 70)] * 2), st.booleans(), st.sampled_from(MAGNITUDES))
def test_any_attention(sizes, causal, magnitude):
    queries, keys, depth, value_depth = sizes
    operands = normal(2, 4, queries, depth), normal(2, 2, keys, depth, seed=1), normal(2, 2, keys, value_depth, seed=2)
    operands = (
        operands[0] * np.float32(magnitude),
        operands[1] / np.float32(magnitude),
        operands[2] * np.float32(magnitude),
    )
    with hostile_memory(at_end=True):
        result = attend(*[fenced(each, True) for each in operands], causal=causal)
    assert_within_bound(result, attend_exactly(*operands, causal=causal))


@pytest.mark.parametrize("sharpness", [1, 3, 10, 100])
def test_attention_with_large_scores(sharpness):
    operands = sharpness * normal(3, 50, 64), normal(3, 70, 64), normal(3, 70, 24)
    assert_within_bound(attend(*operands), attend_exactly(*operands))


def test_what_a_mask_hides_costs_no_precision():
    query, key, value, mask = (
        normal(3, 50, 64),
        normal(3, 70, 64),
        normal(3, 70, 24),
        np.tile(np.arange(70) < 60, (50, 1)),
    )
    key[0, 60:], value[:, 60:], mask[7] = np.nan, 1e20, False
    result = attend(query, key, value, mask)
    assert_within_bound(result, attend_exactly(query, key, value, mask))
    assert not result[:, 7].any()


def test_nan_and_infinity_in_attention():
    operands = normal(4, 50, 64), normal(4, 70, 64), normal(4, 70, 24)
    clean = attend(*operands)
    operands[0][0, 3, 5], operands[1][1, 4, 6], operands[2][2, 5, 7] = np.nan, np.inf, -np.inf
    result, expected = attend(*operands), topi.attention(*operands)
    np.testing.assert_array_equal(*[np.where(np.isfinite(each), 0, each) for each in (result, expected)])
    assert_same(result[3], clean[3])


def chosen(op, *shapes, target="x86-avx2", **attrs):
    operands = [np.empty(shape, np.float32) for shape in shapes]
    if op in ("matmul", "attention"):
        return topi.explain(op, *operands, **attrs, target=target)
    return topi.prepare(op, operands[1], **attrs, target=target).explain(operands[0])


LARGE = [
    ("conv2d", (1, 256, 28, 30), (300, 256, 1, 1)),
    ("conv2d", (1, 256, 28, 30), (300, 256, 3, 3)),
    ("conv1d_transpose", (1, 512, 300), (512, 256, 1)),
    ("dense", (100, 700), (900, 700)),
    ("matmul", (2, 900, 700), (2, 700, 800)),
    ("attention", *[(3, 500, 64)] * 3),
]


@pytest.mark.parametrize("call", LARGE, ids=lambda call: call[0])
def test_it_is_chosen_only_when_it_is_asked_for_and_gains(call):
    for target in ("x86-avx2", "x86-avx2-vnni", "x86-avx512-vnni", "x86-avx512-amx"):
        assert "int16" in chosen(*call, target=target, precision="fast").chosen.name
        assert "int16" not in chosen(*call, target=target).chosen.name
    for target, reason in [("x86-avx512", "without VNNI"), ("arm-neon", "no faster on this target")]:
        explanation = chosen(*call, target=target, precision="fast")
        assert explanation.chosen.name == chosen(*call, target=target).chosen.name
        assert reason in str(explanation)


def test_a_depthwise_layer_keeps_its_default_kernel():
    explanation = chosen("conv2d", (1, 96, 28, 30), (96, 1, 3, 3), groups=96, precision="fast")
    assert [row.reason for row in explanation if row.name == "conv2d_int16.x86"] == [
        "another kernel is estimated to be faster"
    ]


def test_a_schedule_that_would_break_the_bound_is_refused():
    data, weight = operands_of("conv2d_winograd_int16.x86")
    for schedule in [WinogradInt16(Tile(3, 2, 32), size=6), ScaledInt16(Tile(3, 2, 32), chunk_terms=2048)]:
        with pytest.raises(ValueError, match=r"error bound|over 1024 terms"):
            conv2d_nhwc(data, weight, 1, 1, 1, schedule=schedule)


@pytest.mark.skipif(topi.Target().name == "x86-avx512", reason="it gains nothing there")
def test_a_graph_and_its_pickle_at_several_sizes():
    x = graph.var("x", (None, None, 256))
    query, key, value = (graph.reshape(x @ (normal(256, 256, seed=at) / 16), (0, 0, 4, 64)) for at in range(3))
    scores = graph.transpose(query, (0, 2, 1, 3)) @ graph.transpose(key, (0, 2, 3, 1)) / 8
    y = graph.softmax(scores) @ graph.transpose(value, (0, 2, 1, 3))
    model, exact = graph.build(y, precision="fast"), graph.build(y)
    for data in [normal(1, 5, 256), normal(5, 37, 256), normal(1, 200, 256)]:
        assert_within_bound(model(x=data), exact(x=data))
    assert {"dense_int16.x86", "attention_int16.x86"} <= {row.kernel for row in model.profile({"x": data}, 1)}
    assert_same(pickle.loads(pickle.dumps(model))(x=data), model(x=data))


@pytest.mark.parametrize("row", ["conv2d_int16.x86", "conv2d_winograd_int16.x86"])
def test_a_prepared_layer_its_pickle_and_its_jitted_form(row):
    data, weight = operands_of(row)
    layer = topi.prepare("conv2d", weight, normal(21), **NHWC, precision="fast", implementation=row)
    expected = layer(data)
    assert_within_bound(expected, direct(row, data, weight, normal(21)))
    assert_same(pickle.loads(pickle.dumps(layer))(data), expected)
    layer.jitted(data)(data, out := np.empty_like(expected))
    assert_same(out, expected)


@pytest.mark.skipif(topi.Target().name == "x86-avx512", reason="it gains nothing there")
def test_each_precision_has_its_own_tuning_record(monkeypatch, tmp_path):
    monkeypatch.setenv("TOPI_RECORDS", str(tmp_path / "records.json"))
    data, weight = normal(60, 700), normal(300, 700)

    def explained(precision):
        return topi.prepare("dense", weight, precision=precision).explain(data).chosen

    topi.tune("dense", data, weight, seconds=0.01)
    assert (explained("fast").name, "record" in explained("fast").reason) == ("dense_int16.x86", False)
    assert "wrong" not in str(topi.tune("dense", data, weight, precision="fast", seconds=0.01))
    assert "record" in explained("fast").reason
    assert "int16" not in explained("default").name + explained("high").name
