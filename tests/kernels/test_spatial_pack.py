"""Spatial packing. Its loops run on any CPU, and `.ci/emulated` runs them with Arm's instructions."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.arm import portable_arm
from tests.support.cases import Case, assert_same, full_range, integers
from tests.support.fences import fenced, fenced_empty, hostile_memory
from tests.support.generators import ANY_GROUPS, convolutions
from tests.support.operators import examples
from topi.nn.direct import run_direct
from topi.schedules import SpatialPack, Tile

TILE = Tile(8, 3, 16)


def row_for(op, layout):
    return f"{op}_{layout.lower()}_spatial_pack.arm_cpu"


def run_fenced(op, operands, attrs, shape, dtype):
    for at_end in (False, True):
        with portable_arm() as target, hostile_memory(at_end):
            guarded = [None if each is None else fenced(each, at_end) for each in operands]
            yield op(*guarded, **attrs, target=target, out=fenced_empty(shape, dtype, at_end))


@examples(120)
@given(
    case=st.integers(1, 3).flatmap(lambda rank: convolutions(rank, False, ANY_GROUPS, ["float32"])),
    channels_last=st.booleans(),
)
def test_any_layer_with_its_epilogue_between_protected_pages(case, channels_last):
    space = "DHW"[-len(case.size) :]
    case.attrs["data_layout"] = layout = f"N{space}C" if channels_last else f"NC{space}"
    operands, attrs = case.arguments()
    attrs["implementation"], expected = row_for(case.op, layout), case.expected()
    for out in run_fenced(getattr(topi, case.op), operands, attrs, expected.shape, "float32"):
        assert_same(out, expected)


@examples(120)
@given(
    case=convolutions(2, False, ANY_GROUPS, ["float32", "float64", "int8"]),
    schedule=st.builds(SpatialPack, st.just(TILE), *[st.booleans()] * 2, *[st.integers(1, 9)] * 3),
)
def test_any_schedule_gives_the_same_sums(case, schedule):
    case.bias = case.residual = False
    (data, kernel, _), attrs = case.arguments()
    geometry = [attrs.pop(name) for name in ("strides", "padding", "dilation")]
    geometry[1] = "SAME_UPPER" if geometry[1] == "SAME" else geometry[1]
    assert_same(run_direct("direct", data, kernel, *geometry, None, schedule, **attrs), case.expected())


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_the_edges_of_the_tile(layout):
    for pixels in (1, 3, 4, 7, 8, 9, 17):
        for outputs in (1, 4, 5, 8, 11, 12, 13, 25):
            for inputs in (3, 4, 9):
                attrs = {"data_layout": layout, "kernel_layout": "HWIO" if layout == "NHWC" else "OIHW"}
                case = Case(2, inputs, outputs, (1, pixels), (1, 3), bias=False, attrs=attrs | {"padding": (0, 1)})
                convolve = getattr(topi.arm_cpu, f"conv2d_{layout.lower()}_spatial_pack")
                assert_same(convolve(*case.arguments()[0][:2], 1, (0, 1), 1), case.expected())


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_an_infinity_does_not_leak_through_the_padding(layout):
    """A pixel on the padding reads the image's first one before it is masked."""
    data, weight = integers((1, 5, 9, 11)), np.ones((7, 5, 3, 3), np.float32)
    data[0, :, 0, 0] = np.inf
    data, attrs = topi.layout_transform(data, "NCHW", layout), {"data_layout": layout, "kernel_layout": "OIHW"}
    with portable_arm() as target:
        out = topi.conv2d(data, weight, **attrs, padding=1, target=target, implementation=row_for("conv2d", layout))
    assert np.isinf(out).sum() == 4 * 7
    assert not np.isnan(out).any()


@pytest.mark.parametrize(
    ("op", "data_shape", "weight_shape", "geometry"),
    [
        ("conv2d", (2, 9, 13, 44), (3, 2, 44, 29), {"data_layout": "NHWC", "padding": (2, 0, 1, 3)}),
        ("conv2d", (2, 10, 9, 13), (30, 5, 3, 2), {"groups": 2, "padding": 1, "strides": 2}),
        ("dense", (19, 203), (29, 203), {}),
    ],
)
def test_requantised_layers(op, data_shape, weight_shape, geometry):
    operands = full_range(data_shape, "uint8"), full_range(weight_shape, "int8")
    attrs = geometry | {"input_zero_point": 131, "input_scale": 1, "kernel_scale": 1, "output_scale": 2000}
    expected = getattr(topi.testing.qnn, op)(*operands, **attrs, out_dtype="int8")
    attrs |= {"out_dtype": "int8", "implementation": f"{op}_spatial_pack_int8.arm_cpu"}
    for out in run_fenced(getattr(topi.qnn, op), operands, attrs, expected.shape, "int8"):
        assert_same(out, expected)


def test_one_packing_serves_every_batch():
    weight = integers((3, 3, 48, 80))
    with portable_arm() as target:
        layer = topi.prepare(
            "conv2d", weight, data_layout="NHWC", target=target, implementation=row_for("conv2d", "NHWC")
        )
        batches = [integers((batch, 9, 11, 48)) for batch in (1, 2, 7)]
        assert len({layer.explain(data).schedule for data in batches}) == 1
        for data in batches:
            assert_same(layer(data), topi.testing.conv(data, weight, data_layout="NHWC"))
    assert sum(isinstance(each, np.ndarray) for each in layer._packings.values()) == 1


def test_a_large_image_that_is_cast_goes_in_sections():
    data, weight = integers((1, 6, 300, 700), "float16"), integers((5, 6, 3, 2), "float16")
    out = topi.arm_cpu.conv2d_nchw_spatial_pack(data, weight, 1, 1, 1, "float32")
    assert_same(out, topi.testing.conv(data, weight, padding=1))


def test_the_i8mm_target_packs_for_its_matrix_instruction():
    data, weight = np.empty((1, 28, 28, 128), np.uint8), np.zeros((1, 1, 128, 256), np.int8)
    layer = topi.prepare("conv2d", weight, data_layout="NHWC", target="arm-neon-i8mm")
    for dtype, instruction in [("uint8", "usmmla"), ("int8", "smmla")]:
        rows = layer.explain(data.view(dtype))
        assert rows.chosen.name == "conv2d_spatial_pack_int8.arm_cpu"
        assert rows.schedule.encoding(rows.workload).dot == instruction
