import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import Case, assert_same
from tests.support.generators import data_layouts, layouts
from tests.support.operators import examples, laid_out
from topi.schedules import Tile, Winograd

NAMES = ["conv2d_winograd_f4.generic", "conv2d_winograd_f2.generic"]
BOUND = 2e-5


def normal(*shape):
    return np.random.default_rng(list(shape)).standard_normal(shape, np.float32)


@examples(12)
@given(
    st.tuples(st.integers(1, 3), st.integers(16, 45), st.integers(1, 70)),
    st.tuples(st.integers(3, 23), st.integers(3, 23)),
    st.tuples(*[st.integers(0, 6)] * 4),
    st.tuples(data_layouts("HW"), layouts("OIHW", "OI"), data_layouts("HW")),
    st.booleans(),
)
def test_any_layouts_and_sizes(target, counts, size, padding, names, residual):
    attrs = dict(
        zip(["data_layout", "kernel_layout", "out_layout"], names, strict=True), padding=padding, activation="relu"
    )
    case = Case(*counts, size, (3, 3), residual=residual, attrs=attrs)
    operands, attrs = case.arguments()
    expected = case.expected()
    for name in NAMES:
        out = topi.conv2d(
            *operands, **attrs, target=target, implementation=name, out=np.full(expected.shape, np.nan, "f")
        )
        np.testing.assert_allclose(out, expected, rtol=0, atol=BOUND * 200)


@pytest.mark.parametrize("activation", [None, ("leaky_relu", 0.1), "silu"])
def test_the_epilogue_in_place(activation):
    data, weight, bias, residual = normal(2, 13, 18, 21), normal(3, 3, 21, 35), normal(35), normal(2, 13, 18, 35)
    attrs = {"padding": 1, "data_layout": "NHWC", "activation": activation}
    expected = topi.testing.conv(data, weight, bias, residual=residual, **attrs)
    topi.prepare("conv2d", weight, bias, **attrs, implementation=NAMES[0])(data, residual=residual, out=residual)
    np.testing.assert_allclose(residual, expected, rtol=0, atol=BOUND * np.abs(expected).max())


KINDS = {
    "zero mean": lambda x, w: (x, w),
    "positive data": lambda x, w: (np.abs(x), w),
    "all positive": lambda x, w: (np.abs(x), np.abs(w)),
    "a large offset": lambda x, w: (x + 1000, np.abs(w)),
    "constant": lambda x, w: (np.full_like(x, 0.1), np.full_like(w, 0.7)),
}


def errors(data, weight, **attrs):
    """Over the largest result, and over the largest sum of magnitudes."""
    expected, magnitudes = (topi.testing.conv(x, w, padding=1) for x, w in [(data, weight), (abs(data), abs(weight))])
    error = np.abs(topi.conv2d(data, weight, padding=1, **attrs) - expected).max()
    return error / np.abs(expected).max(), error / magnitudes.max()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("channels", [64, 1152])
def test_the_error_bound(target, name, kind, channels):
    data, weight = KINDS[kind](normal(1, channels, 14, 19), normal(24, channels, 3, 3))
    assert max(errors(data, weight, implementation=name, target=target)) < BOUND


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_the_error_bound_with_resnets_weights(name):
    hub, files = pytest.importorskip("huggingface_hub"), pytest.importorskip("safetensors.numpy")
    tensors = files.load_file(hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    weights = [weight for weight in tensors.values() if weight.shape[2:] == (3, 3)]
    assert len(weights) == 16
    for weight in weights:
        data = normal(1, weight.shape[1], 14, 15)
        for each in (data, np.maximum(data, 0), np.abs(data) + 1):
            assert max(errors(each, weight, implementation=name)) < BOUND


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("layout", ["NHWC", "NCHW16c", "NCHW"])
@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
def test_what_is_not_finite_stays_where_direct_sums_put_it(target, name, layout, value):
    plain, weight = normal(63, 19, 7, 9), normal(21, 19, 3, 3) / 8
    plain.reshape(63, 19, -1)[range(63), 17, range(63)] = value  # each image has it in another cell
    attrs = {"padding": 1, "data_layout": layout, "kernel_layout": "OIHW", "sizes": {"C": 19}}
    data = laid_out(plain, "NCHW", layout)
    out, expected = (
        topi.conv2d(data, weight, **attrs, implementation=name, target=target),
        topi.testing.conv(data, weight, **attrs),
    )
    np.testing.assert_allclose(out, expected, rtol=0, atol=BOUND * np.abs(expected[np.isfinite(expected)]).max())
    # Beside 3e38 that bound admits any ordinary number. A pixel more than a tile away has its own.
    rows, columns = np.divmod(range(63), 9)
    far = np.maximum(abs(rows - rows[:, None]), abs(columns - columns[:, None])) > 4
    out, expected = (
        topi.testing.layout_transform(each, layout, "NHWC", sizes={"C": 21}).reshape(63, 63, 21)[far]
        for each in (out, expected)
    )
    np.testing.assert_allclose(out, expected, rtol=0, atol=BOUND * np.abs(expected).max(), equal_nan=False)


def test_the_cost_model_chooses_it():
    def chosen(channels, size, prepared=True, **attrs):
        data, weight = np.ones((1, size, size, channels), "f"), np.ones((3, 3, channels, channels), "f")
        attrs |= {"padding": 1, "data_layout": "NHWC", "target": "x86-avx2"}
        rows = (
            topi.prepare("conv2d", weight, **attrs).explain(data)
            if prepared
            else topi.explain("conv2d", data, weight, **attrs)
        )
        return rows.chosen.name

    for name in (chosen(64, 56), chosen(64, 56, prepared=False), chosen(256, 8)):
        assert "winograd" in name
    for name in (chosen(256, 8, prepared=False), chosen(64, 56, precision="high"), chosen(64, 1)):
        assert "winograd" not in name


def test_high_precision_and_direct_calls_are_exact():
    case = Case(1, 64, 48, (30, 34), (3, 3), bias=False, attrs={"padding": 1})
    (data, weight, _), attrs = case.arguments()
    assert not np.array_equal(topi.conv2d(data, weight, **attrs), case.expected())
    assert_same(topi.conv2d(data, weight, **attrs, precision="high"), case.expected())
    assert_same(topi.nn.conv2d_nchw(data, weight, 1, 1, 1), case.expected())
    with pytest.raises(ValueError, match="precision='high'"):
        topi.conv2d(data, weight, precision="high", implementation=NAMES[0])


@pytest.mark.parametrize("tile", [Tile(3, 3, 64), Tile(7, 1, 16)])
@pytest.mark.parametrize(("size", "groups", "panels", "chunk"), [(4, 1, 1, 7), (2, 25, 9, 256), (4, 3, 2, 16)])
def test_any_schedule_and_thread_count(tile, size, groups, panels, chunk):
    data, weight = normal(2, 21, 26, 37), normal(3, 3, 37, 101)
    schedule = Winograd(tile, size=size, block_groups=groups, item_panels=panels, chunk_channels=chunk)
    out, expected = (
        topi.nn.conv2d_nhwc(data, weight, 1, 1, 1, schedule=schedule),
        topi.testing.conv(data, weight, padding=1, data_layout="NHWC"),
    )
    np.testing.assert_allclose(out, expected, rtol=0, atol=BOUND * np.abs(expected).max())
    topi.set_num_threads(1)
    assert_same(topi.nn.conv2d_nhwc(data, weight, 1, 1, 1, schedule=schedule), out)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize(("channels", "size"), [(64, 56), (256, 14)])
def test_scratch_does_not_grow_with_the_batch(layout, channels, size):
    layer = topi.prepare(
        "conv2d", normal(channels, channels, 3, 3), padding=1, data_layout=layout, kernel_layout="OIHW"
    )
    scratch = []
    for batch in (1, 10) if layout == "NHWC" else (18, 36):  # Staging takes up to 4 MB of images at a time.
        data = laid_out(normal(batch, channels, size, size), "NCHW", layout)
        out = layer(data)
        tracemalloc.start()
        with ThreadPoolExecutor(1) as fresh:  # whose scratch starts empty
            fresh.submit(layer, data, out=out).result()
        scratch.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert scratch[0] > 50_000  # The thread alone takes far less, so the scratch was seen.
    assert scratch[1] < scratch[0] + 20_000
