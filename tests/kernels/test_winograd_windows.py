"""Winograd's kernel on windows other than a plain 3x3, and on squares of every size."""

import numpy as np
import pytest
from hypothesis import assume, given, strategies as st

import topi
from tests.kernels.test_winograd import BOUND, KINDS, normal
from tests.support.cases import Case, assert_same
from tests.support.fences import fenced, fenced_empty, hostile_memory
from tests.support.operators import examples
from topi.core.window import Window
from topi.kernels.conv.plan import ConvPlan
from topi.schedules import Tile, Winograd
from topi.schedules.cook_toom import MOST_POINTS, matrices
from topi.schedules.winograd_cuts import cut_window, has_empty_phase

# One small tile keeps these kernels quick to compile, and runs on any CPU.
TILE = Tile(3, 2, 16)


def run(case, schedule, operands=None, at_end=True):
    """Run a case under a schedule, between protected pages."""
    (data, weight, bias), attrs = case.arguments()
    data, weight = operands or (data, weight)
    workload = topi.explain(case.op, data, weight, bias, **attrs).workload
    with hostile_memory(at_end):
        plan, out = ConvPlan(workload, schedule), fenced_empty(workload.out_shape, np.dtype("f"), at_end)
        plan.run(fenced(data, at_end), plan.packed(weight), plan.parameters(weight, bias), attrs.get("residual"), out)
    return out


def assert_within_bound(out, expected):
    margin = BOUND * np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(out, expected, rtol=0, atol=margin)


def test_the_matrices_give_a_correlation():
    for points in range(3, MOST_POINTS + 1):
        for taps in range(2, points):
            data, weight, output = matrices(points + 1 - taps, taps)
            inputs, kernel = normal(points), normal(taps)
            found = output @ ((weight @ kernel) * (data @ inputs))
            np.testing.assert_allclose(found, np.correlate(inputs, kernel), atol=3e-5)


@given(st.integers(1, 30), st.integers(1, 5), st.integers(1, 4), st.booleans(), st.integers(1, 6), st.integers(1, 7))
def test_each_tap_is_in_one_piece_whose_taps_are_a_square_apart(kernel, stride, dilation, transposed, size, most):
    window = Window(40, kernel, stride, dilation, transposed=transposed)
    assume(not has_empty_phase(window))
    cut = cut_window(window, size, most)
    pieces = [piece for phase in cut.phases for piece in phase]
    assert sorted(tap for piece in pieces for tap in piece) == list(range(kernel))
    assert max(map(len, pieces)) == cut.taps <= most
    gaps = {int(gap) * dilation for piece in pieces for gap in np.diff(piece)}
    assert gaps <= {cut.lattice * (-stride if transposed else stride)}


def test_a_strided_3x3_kernel_takes_81_multiplications_for_16_outputs():
    assert cut_window(Window(40, 3, 2), 4, 3).products ** 2 == 81


@st.composite
def any_case(draw, longest):
    """Each axis is cut into pieces of up to two taps, so that one compiled kernel serves every case."""
    rank, transposed, groups = draw(st.integers(2, 3)), draw(st.booleans()), draw(st.integers(1, 3))

    def per_axis(low, high):
        return tuple(draw(st.integers(low, high)) for _ in range(rank))

    strides, dilation, space = per_axis(1, 3), per_axis(1, 3), "DHW"[-rank:]
    kernel = tuple(stride + extra for stride, extra in zip(strides, per_axis(1, longest), strict=True))
    assume(not transposed or max(np.gcd(strides, dilation)) == 1)
    assume(min(np.subtract(kernel, np.floor_divide(strides, np.gcd(strides, dilation)))) > 0)
    size = per_axis(3, 9)
    if not transposed:
        size = tuple(np.add(np.multiply(np.subtract(kernel, 1), dilation), per_axis(1, 12)).tolist())
    layouts = st.sampled_from([f"N{space}C", f"NC{space}", f"NC{space}4c", f"NC{space}8c"])
    attrs = {"data_layout": draw(layouts), "out_layout": draw(layouts), "groups": groups}
    attrs |= {"strides": strides, "dilation": dilation, "padding": per_axis(0, 1) + per_axis(0, 2)}
    inputs, outputs = groups * draw(st.integers(4, 9)), groups * draw(st.integers(1, 19))
    return Case(
        draw(st.integers(1, 2)), inputs, outputs, size, kernel, "float32", transposed, True, draw(st.booleans()), attrs
    )


@examples(80)
@given(any_case(longest=3), st.integers(1, 4), st.integers(1, 3), st.integers(3, 40), st.booleans())
def test_any_window_and_blocking_between_protected_pages(case, block, panels, chunk, at_end):
    schedule = Winograd(TILE, False, False, 3, block, panels, chunk, height=2, piece_taps=2)
    assert_within_bound(run(case, schedule, at_end=at_end), case.expected())


LAYERS = {
    "3x3": Case(1, 64, 40, (37, 42), (3, 3), attrs={"padding": 1}),
    "deep 3x3": Case(1, 1152, 24, (13, 18), (3, 3), attrs={"padding": 1}),
    "5x5": Case(1, 200, 40, (23, 29), (5, 5), attrs={"padding": 2}),
    "7x7": Case(1, 64, 40, (26, 29), (7, 7), attrs={"padding": 3}),
    "1x7": Case(1, 300, 40, (3, 200), (1, 7), attrs={"padding": (0, 3)}),
    "strided": Case(1, 100, 40, (45, 51), (3, 5), attrs={"padding": 1, "strides": 2}),
    "transposed": Case(1, 200, 40, (15, 19), (4, 3), transposed=True, attrs={"padding": 1, "strides": 2}),
}


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.sampled(3)
def test_the_error_bound_with_the_largest_squares_and_chunks_that_are_allowed(name):
    case = LAYERS[name]
    (data, weight, bias), attrs = case.arguments()
    workload = topi.explain(case.op, data, weight, **attrs).workload
    taps = 4 if name == "7x7" else 7
    trials = [
        Winograd(TILE, False, False, n, 1, 1, c, piece_taps=taps) for n in range(12, 1, -1) for c in (256, 64, 48)
    ]
    schedule = next(trial for trial in trials if not trial.unsupported_reason(workload))
    assert schedule.size >= 4
    reference = topi.testing.conv_transpose if case.transposed else topi.testing.conv
    for kind in KINDS.values():
        operands = kind(normal(*data.shape), normal(*weight.shape))
        assert_within_bound(run(case, schedule, operands), reference(*operands, bias, **attrs))


def test_squares_that_would_break_the_bound_are_refused():
    (data, weight, _), _ = LAYERS["deep 3x3"].arguments()
    for size, chunk, message in [(6, 256, "error bound"), (8, 16, "error bound"), (11, 16, "at most 12 inputs")]:
        with pytest.raises(ValueError, match=message):
            topi.nn.conv2d_nchw(data, weight, 1, 1, 1, schedule=Winograd(TILE, size=size, chunk_channels=chunk))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("transposed", [False, True])
def test_what_is_not_finite_reaches_exactly_its_taps(value, transposed):
    attrs = {"strides": (2, 1), "dilation": (1, 2), "padding": 1, "groups": 2}
    case = Case(63, 10, 14, (7, 9), (3, 4), transposed=transposed, attrs=attrs)
    (data, weight, bias), attrs = case.arguments()
    data.reshape(63, 10, -1)[range(63), 7, range(63)] = value  # Each image has it in another pixel.
    expected = (topi.testing.conv_transpose if transposed else topi.testing.conv)(data, weight, bias, **attrs)
    assert 0 < np.isfinite(expected).mean() < 1
    assert_within_bound(run(case, Winograd(TILE, size=3, height=2, piece_taps=2), (data, weight)), expected)


def test_an_input_that_no_output_uses_costs_no_digits():
    case = Case(1, 9, 14, (8, 10), (3, 3), attrs={"strides": 2})
    (data, weight, _), _ = case.arguments()
    data[..., -1, :] = data[..., -1] = 1e30
    assert_within_bound(run(case, Winograd(TILE, size=3, height=2, piece_taps=2), (data, weight)), case.expected())


@pytest.mark.parametrize(
    ("op", "data", "weight", "attrs"),
    [
        ("conv2d", (1, 43, 47, 48), (80, 48, 5, 5), {"padding": 2}),
        ("conv2d", (2, 43, 47, 96), (128, 48, 3, 3), {"dilation": 2, "groups": 2}),
        ("conv1d", (1, 900, 72), (80, 72, 9), {}),
        ("conv3d", (1, 9, 22, 25, 48), (64, 48, 3, 3, 3), {"padding": 1}),
        ("conv2d_transpose", (1, 31, 36, 96), (96, 64, 4, 4), {"strides": 2, "padding": 1}),
    ],
)
@pytest.mark.sampled(3)
def test_the_cost_model_chooses_it_and_threads_change_no_bit(target, op, data, weight, attrs):
    data, weight, space = normal(*data), normal(*weight), "DHW"[5 - len(data) :]
    attrs = attrs | {"data_layout": f"N{space}C", "kernel_layout": ("IO" if "transpose" in op else "OI") + space}
    layer = topi.prepare(op, weight, **attrs, target=target)
    assert layer.explain(data).chosen.name == f"{op}_winograd.generic"
    out = layer(data)
    assert_within_bound(
        out, (topi.testing.conv_transpose if "transpose" in op else topi.testing.conv)(data, weight, **attrs)
    )
    topi.set_num_threads(1)
    assert_same(layer(data), out)
    assert "winograd" not in topi.explain(op, data, weight, **attrs, precision="high").chosen.name
