"""The kernels that serve only 8-bit operands: any layer and any blocking between protected pages, and their limits."""

import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import applicable, assert_same, full_range
from tests.support.fences import fenced, fenced_empty, hostile_memory
from tests.support.generators import convolutions
from tests.support.operators import examples
from topi.core.target import INSTRUCTION_SETS
from topi.kernels.conv.plan import conv_plan
from topi.schedules import AmxBlocks, amx, neighbours
from topi.schedules.cost import amx as amx_cost
from topi.strategy import registry, selection
from topi.strategy.binding import Bound

PAIRS, AMX, DEPTHWISE = "conv2d_pairs_int8.x86", "conv2d_amx_int8.x86", "depthwise_conv2d_dots_int8.generic"
WINOGRAD = ["conv2d_winograd_f2_int8.x86", "conv2d_winograd_f4_int8.x86"]
WORDS = "group_conv2d_words_int8.generic"
# Each draws (groups, inputs a group, outputs a group).
ONE_GROUP = st.tuples(st.just(1), st.integers(32, 150), st.integers(17, 70))
SMALL_GROUPS = st.tuples(st.integers(4, 9), st.integers(4, 21), st.sampled_from([1, 2, 4, 7]))
CHANNELS = {
    PAIRS: ONE_GROUP | SMALL_GROUPS,
    AMX: st.tuples(st.integers(1, 3), st.integers(1, 5) | st.integers(60, 70), st.integers(1, 70)),
    DEPTHWISE: st.tuples(st.integers(16, 150), st.just(1), st.just(1)),
    WORDS: st.builds(lambda groups, each: (groups, each, each), st.integers(16, 23), st.sampled_from([4, 8, 16])),
    **dict.fromkeys(WINOGRAD, ONE_GROUP),
}


def skip_unless_listed(name, target):
    if not registry.rows_named("qnn.conv2d", topi.Target(target), name):
        pytest.skip("this target has no such row")


def spread_over_a_byte(op, operands, attrs):
    """Return `attrs`, with scales under which about a tenth of the results saturate."""
    sums = getattr(topi.testing.qnn, op)(*operands, **attrs)
    scales = {"input_scale": 1, "kernel_scale": np.linspace(0.7, 1, len(operands[2]))}
    return attrs | scales | {"output_scale": max(1, np.quantile(np.abs(sums), 0.9)) / 127, "output_zero_point": 5}


@pytest.mark.parametrize("name", CHANNELS)
@examples(16)
@given(draws=st.data())
@pytest.mark.eight_bit
def test_any_layer_under_any_blocking_between_protected_pages(target, name, draws):
    skip_unless_listed(name, target)
    case = draws.draw(convolutions(2, False, CHANNELS[name], ["int8"]))
    case.residual, case.attrs["activation"] = False, None
    case.attrs["data_layout"] = draws.draw(st.sampled_from(["NHWC", "NHWC", case.attrs["data_layout"]]))
    if name in WINOGRAD:
        case.kernel, case.size = (3, 3), tuple(size + 2 for size in case.size)
        case.attrs |= {"strides": 1, "dilation": 1}
    (data, weight, _), attrs = case.arguments()
    data = full_range(data.shape, draws.draw(st.sampled_from(["uint8", "int8"])))
    weight_type, attrs["kernel_zero_point"] = draws.draw(st.sampled_from([("int8", 0), ("uint8", 128)]))
    if name in (DEPTHWISE, WORDS) and INSTRUCTION_SETS[target].dot in ("vpmaddwd", "widening"):
        attrs["kernel_zero_point"] = np.arange(case.outputs) % 128  # int16 weights can absorb any.
    operands = data, full_range(weight.shape, weight_type), np.arange(case.outputs, dtype=np.int32) * 99
    attrs = spread_over_a_byte("conv2d", operands, attrs | {"input_zero_point": draws.draw(st.integers(0, 127))})
    attrs |= {"out_dtype": "int8", "activation": draws.draw(st.sampled_from([None, "relu"]))}
    rows = topi.explain("qnn.conv2d", *operands, **attrs, target=target, implementation=name)
    others = [each for each in neighbours.reblockings(rows.schedule) if not each.unsupported_reason(rows.workload)]
    choice = selection.select(rows.workload, name)._replace(
        schedule=draws.draw(st.sampled_from([rows.schedule, *others]))
    )
    expected = topi.testing.qnn.conv2d(*operands, **attrs)
    for at_end in (False, True):
        with hostile_memory(at_end):
            out = fenced_empty(expected.shape, "int8", at_end)
            Bound(rows.workload, choice).run([*[fenced(each, at_end) for each in operands], None], out)
        assert_same(out, expected)


def paired_sums(data, weight, target):
    attrs = {"target": target, "implementation": "dense_pairs_int8.x86"}
    layer = topi.prepare("dense", weight, **attrs)
    return layer(data), sum(getattr(packed, "nbytes", 0) for packed in layer._packings.values())


def test_pairs_are_exact_for_every_two_weights(any_target):
    """Each filter has one pair of weights, under the data that would saturate first."""
    skip_unless_listed(PAIRS, any_target)
    weight = np.zeros((256 * 256, 16), np.int8)
    weight[:, [3, 9]] = list(itertools.product(range(-128, 128), repeat=2))
    data = np.full((2, 16), 255, np.uint8)
    assert_same(paired_sums(data, weight, any_target)[0], data.astype(int) @ weight.T)


def test_only_weights_that_cannot_be_paired_take_more_steps(any_target):
    skip_unless_listed(PAIRS, any_target)
    data, sizes = np.full((7, 320), 255, np.uint8), []
    # The second kind pairs only with a channel that is not its neighbour.
    for pattern in ([64, 64], [127, 127, -128, -128], [-128]):
        weight = np.resize(np.int8(pattern), (64, 320))
        sums, size = paired_sums(data, weight, any_target)
        assert_same(sums, data.astype(int) @ weight.T)
        sizes.append(size)
    assert sizes[0] == sizes[1] < 0.55 * sizes[2]


@pytest.mark.parametrize("name", WINOGRAD)
@pytest.mark.eight_bit
def test_winograd_is_exact_at_the_largest_sums_and_the_largest_transforms(target, name):
    skip_unless_listed(name, target)
    channels, rng = 3072, np.random.default_rng(0)
    # Each image and each filter has the same signs in all its channels, so nothing cancels.
    data = np.repeat(rng.choice(np.uint8([0, 255]), (6, 6, 10, 1)), channels, axis=3)
    weight = np.repeat(rng.choice(np.int8([-128, 127]), (3, 3, 1, 16)), channels, axis=2)
    data[0], weight[..., 0] = 0, -128
    # Requantising hides the low bits, so a bias leaves only those of one sum for each filter.
    for image in data[:, None]:
        sums = topi.testing.qnn.conv2d(image, weight, data_layout="NHWC", input_zero_point=128)
        bias = (np.arange(16) - sums[0, 1, 2]).astype(np.int32)
        attrs = {"data_layout": "NHWC", "input_zero_point": 128, "out_dtype": "int8"}
        attrs |= {"input_scale": 1, "kernel_scale": 1, "output_scale": 1}
        out = topi.qnn.conv2d(image, weight, bias, **attrs, target=target, implementation=name)
        assert_same(out, np.clip(sums + bias, -128, 127))
    wider = np.empty((1, 6, 10, channels + 1), np.uint8), np.empty((3, 3, channels + 1, 16), np.int8)
    assert name not in applicable(topi.explain("qnn.conv2d", *wider, **attrs, target=target))


@pytest.mark.parametrize("multiplier", [0.999, 1, 3e9])
def test_a_scaled_sum_past_int32_saturates_on_its_own_side(any_target, multiplier):
    bias = np.resize(np.int32([2**31 - 300, -(2**31) + 300, 1, -1]), 70)
    attrs = {"input_scale": multiplier, "kernel_scale": 1, "output_scale": 1, "out_dtype": "int8"}
    operands = np.zeros((9, 1), np.uint8), np.ones((70, 1), np.int8), bias
    out = topi.qnn.dense(*operands, **attrs, target=any_target)
    assert_same(out, topi.testing.qnn.dense(*operands, **attrs))
    assert out[0, :2].tolist() == [127, -128]


@pytest.mark.parametrize("layout", ["NHWC", "HNWC", "WHNC", "NCHW"])
@pytest.mark.eight_bit
def test_amx_reads_a_1x1_layer_in_place_only_where_its_pixels_are_evenly_spaced(target, layout):
    skip_unless_listed(AMX, target)
    # In the second shape, a block in HNWC starts and ends as an evenly spaced one does.
    for shape, groups in [((2, 128, 7, 9), 1), ((8, 64, 2, 2), 1), ((3, 128, 5, 11), 2)]:
        data, weight = full_range(shape, "uint8"), full_range((38, shape[1] // groups, 1, 1), "int8")
        data = topi.layout_transform(data, "NCHW", layout)
        attrs = {"data_layout": layout, "kernel_layout": "OIHW", "groups": groups}
        for at_end in (False, True):
            out = topi.conv2d(fenced(data, at_end), weight, **attrs, target=target, implementation=AMX)
            assert_same(out, topi.testing.qnn.conv2d(data, weight, **attrs))


def test_amx_is_passed_over_if_the_system_refuses_it(monkeypatch):
    def explained():
        amx_cost.estimate.cache_clear()
        selection._fastest_schedule.cache_clear()
        conv_plan.cache_clear()
        registry.invalidate()
        layer = topi.prepare("dense", np.zeros((512, 512), np.int8), target="x86-avx512-amx")
        return layer.explain(np.empty((512, 512), np.uint8))

    with monkeypatch.context() as patch:
        patch.setattr(amx, "amx_is_refused", lambda: False)
        assert isinstance(explained().schedule, AmxBlocks)
        patch.setattr(amx, "amx_is_refused", lambda: True)
        rows = explained()
    explained()
    assert rows.chosen.name == "dense_pack_int8.generic"
    assert "the system refuses AMX" in str(rows)
