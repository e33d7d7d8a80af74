"""Planning and scratch memory do not grow with the data."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import Case, assert_same, full_range, integers
from tests.support.operators import examples
from tests.support.work import lines_run, peak_bytes
from topi.kernels.conv import plan as conv, sections
from topi.kernels.image import resample_plan
from topi.schedules import SlidingRows
from topi.strategy import registry

MB = 1 << 20


def forget_plans():
    conv.conv_plan.cache_clear()
    registry.invalidate()


@pytest.fixture
def small_sections(monkeypatch):
    """Cuts small images as large ones are cut."""
    monkeypatch.setitem(conv.FAMILIES, SlidingRows, conv.FAMILIES[SlidingRows]._replace(longest_axis=11))
    monkeypatch.setattr(sections, "SECTION_BYTES", 1500)
    forget_plans()
    yield
    forget_plans()


@st.composite
def sectioned_cases(draw):
    rank, transposed = draw(st.sampled_from([1, 2, 2, 3])), draw(st.booleans())
    space, groups = "DHW"[-rank:], draw(st.sampled_from([1, 1, 4]))
    layouts = st.sampled_from(
        [f"NC{space}", f"N{space}C", f"NC{space}4c", f"N{space}C3w", f"{space}CN", f"NC{space}2n"]
    )

    def each_axis(*values, count=rank):
        return tuple(draw(st.sampled_from(values)) for _ in range(count))

    attrs = {"strides": each_axis(1, 1, 2, 3), "dilation": each_axis(1, 1, 2), "groups": groups}
    attrs |= {"data_layout": draw(layouts), "out_layout": draw(layouts)}
    attrs["padding"] = each_axis(0, 1, 2, 2 if transposed else 21, count=2 * rank)
    size = {1: (301,), 2: (23, 37), 3: (7, 9, 13)}[rank]
    channels = [groups * draw(st.integers(1, 3)) for _ in range(2)]
    dtype = draw(st.sampled_from(["float32", "int8"]))
    return Case(draw(st.integers(1, 3)), *channels, size, each_axis(1, 2, 3), dtype, transposed, True, True, attrs)


@given(case=sectioned_cases())
@examples(24)
def test_sections_give_the_whole_result(small_sections, case):
    case.check()


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_winograd_in_sections(small_sections, layout):
    attrs = {"padding": (1, 0, 2, 1), "data_layout": layout, "out_layout": "NCHW"}
    assert "conv2d_winograd_f4.generic" in Case(2, 17, 5, (41, 35), (3, 3), residual=True, attrs=attrs).check()


@pytest.mark.parametrize("op", ["conv2d", "conv2d_transpose"])
def test_each_section_takes_off_its_own_share_of_a_zero_point(small_sections, any_target, op):
    data, weight = full_range((2, 5, 27, 43), "uint8"), full_range((5, 5, 3, 2), "int8")
    attrs = {"padding": (2, 1, 1, 0), "strides": (1, 2), "input_zero_point": 131, "kernel_zero_point": -3}
    out = getattr(topi.qnn, op)(data, weight, **attrs, target=any_target)
    assert_same(out, getattr(topi.testing.qnn, op)(data, weight, **attrs))


@pytest.mark.parametrize(
    ("dtype", "shape", "layout"),
    [
        ("uint8", (1, 1, 4000, 4000), "NCHW"),
        ("uint8", (1, 3, 3, 700_000), "NCHW"),
        ("float16", (1, 1200, 1100, 3), "NHWC"),
        ("float32", (1, 1200, 3, 1100), "NHCW"),
    ],
)
def test_scratch_is_under_two_megabytes_a_thread(dtype, shape, layout):
    topi.set_num_threads(1)
    data, channels = np.ones(shape, dtype), shape[layout.index("C")]
    weight = np.ones((channels, channels, 3, 3), dtype)
    layer = topi.prepare("conv2d", weight, padding=1, data_layout=layout, kernel_layout="OIHW", out_layout="NCHW")
    out = layer(data)
    assert peak_bytes(lambda: layer(data, out=out)) < 2 * MB
    assert (out[..., 1:-1, 1:-1] == 9 * channels).all()
    assert out[0, 0, 0, 0] == out[0, -1, -1, -1] == 4 * channels


def ones(*shape):
    return np.ones(shape, np.float32)


# Each makes a call whose data grows with n.
GROWING = {
    "avg_pool1d": lambda n: topi.avg_pool1d(ones(1, 1, n), 4, strides=2),
    "tall max_pool2d": lambda n: topi.max_pool2d(ones(1, 1, n, 3), 3, strides=2, padding=1),
    "channels-last pooling": lambda n: topi.max_pool1d(ones(1, n // 4, 8), 3, strides=1, layout="NWC"),
    "adaptive pooling": lambda n: topi.adaptive_avg_pool1d(ones(1, 1, 3 * n), 2 * n),
    "wide resize2d": lambda n: topi.resize2d(ones(1, 1, 1, n), scales=(1, 1.5)),
    "tall upsampling": lambda n: topi.upsampling(ones(1, 1, n, 2), 2, 1),
    "tall conv2d": lambda n: topi.conv2d(ones(1, 1, n, 3), ones(1, 1, 3, 3), strides=2, padding=1),
    "many outputs": lambda n: topi.prepare("dense", ones(n, 2))(ones(2, 2)),
}


@pytest.mark.parametrize("name", GROWING)
def test_planning_runs_no_more_python_for_ten_times_the_data(name):
    def lines_to_plan(n):
        GROWING[name](n)  # this compiles the kernels
        forget_plans()
        return lines_run(lambda: GROWING[name](n))

    # The last band of an image has tables of its own, which may be as long as the others'.
    assert 300 < lines_to_plan(1_000_000) < 2 * lines_to_plan(100_000)


def test_the_tables_of_a_tall_image_are_short():
    data = ones(1, 1, 2_000_000, 1)
    out = topi.max_pool2d(data, (3, 1), strides=1, padding=(1, 0))
    assert (
        peak_bytes(lambda: topi.max_pool2d(data[:, :, 1:], (3, 1), strides=1, padding=(1, 0), out=out[:, :, 1:])) < MB
    )


@pytest.mark.parametrize(("layout", "channels"), [("NCHW", 2), ("NHWC", 3), ("NHWC", 9)])
@pytest.mark.parametrize("size", [(600, 4), (4, 10_020)])
@pytest.mark.sampled(3)
def test_the_repeats_of_a_long_axis(monkeypatch, layout, channels, size):
    monkeypatch.setattr(resample_plan, "_LISTED_ROWS", 10)
    data = topi.testing.layout_transform(integers((2, channels, *size)), "NCHW", layout)
    sparse = {"strides": (2, 3), "padding": (1, 2, 0, 1), "ceil_mode": True, "layout": layout}
    dilated = {"strides": 1, "padding": 1, "dilation": 2, "layout": layout}
    doubled, stretched = [2 * extent for extent in size], [extent * 7 // 4 for extent in size]
    nearest = {"size": (3 * size[0], size[1] * 3 // 5), "method": "nearest_neighbor", "layout": layout}
    for out, expected in [
        (topi.avg_pool2d(data, (2, 3), **sparse), topi.testing.avg_pool(data, (2, 3), **sparse)),
        (topi.max_pool2d(data, 2, **dilated), topi.testing.max_pool(data, 2, **dilated)),
        (
            topi.adaptive_avg_pool2d(data, doubled, layout=layout),
            topi.testing.adaptive_pool(np.mean, data, doubled, layout=layout),
        ),
        (topi.resize2d(data, stretched, layout=layout), topi.testing.resize2d(data, stretched, layout=layout)),
        (topi.resize2d(data, **nearest), topi.testing.resize2d(data, **nearest)),
    ]:
        np.testing.assert_allclose(out, expected, atol=1e-5)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("channels", [19, 256])
def test_a_planar_depthwise_layer_is_unrolled_over_sections_of_whole_rows(small_sections, transposed, channels):
    attrs = {"groups": channels, "strides": 2, "padding": 1}
    names = Case(2, channels, channels, (53, 20), (5, 4), transposed=transposed, attrs=attrs).check()
    assert any("unrolled" in name for name in names)
