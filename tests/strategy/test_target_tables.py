"""A target's table holds only rows of its own, and the names of the rows that have gone still work."""

import numpy as np
import pytest

import topi
from tests.support.cases import Case, applicable, assert_same, run_python
from topi.strategy import registry
from topi.strategy.aliases import ALIASES
from topi.strategy.operators import all_operators

LAYERS = [
    Case(1, 64, 1024, (28, 30), kernel, dtype, attrs={"data_layout": layout, "padding": "SAME", "strides": stride})
    for dtype in ("float32", "int8")
    for layout in ("NCHW", "NHWC", "NCHW4c")
    for kernel, stride in [((3, 3), 1), ((1, 1), 2)]
]


def own_rows(op, target):
    return [row for row in registry.built_in_rows(op, target.keys) if not row.name.endswith(".generic")]


def calls(op):
    """Yield the operands and the attributes of some calls of a convolution or of `dense`."""
    if op == "dense":
        yield (np.ones((70, 256), np.int8), np.ones((96, 256), np.int8)), {}
        yield (np.ones((70, 256), np.float32), np.ones((96, 256), np.float32)), {"precision": "fast"}
    elif op == "conv2d":
        yield from (case.arguments() for case in LAYERS)
        yield LAYERS[0].arguments()[0], {"precision": "fast"}
        yield Case(1, 6, 6, attrs={"groups": 6}).arguments()
    else:
        scales = {"input_scale": 1, "kernel_scale": 1, "output_scale": 1, "out_dtype": "uint8"}
        yield from ((operands, attrs | scales) for operands, attrs in calls("conv2d") if operands[0].dtype == np.int8)


@pytest.mark.parametrize("cpu", topi.Target.all(), ids=str)
@pytest.mark.parametrize("op", ["conv2d", "qnn.conv2d", "dense"])
def test_each_row_of_a_target_has_a_schedule_that_no_generic_row_gives(op, cpu):
    own, different = {row.name for row in own_rows(op, cpu)}, set()
    for operands, attrs in calls(op):
        options = {**attrs, "target": cpu}
        names = applicable(topi.explain(op, *operands, **options))
        schedules = {name: topi.explain(op, *operands, **options, implementation=name).schedule for name in names}
        generic = [schedule for name, schedule in schedules.items() if name.endswith(".generic")]
        different |= {name for name, schedule in schedules.items() if schedule not in generic}
    assert different >= own


@pytest.mark.parametrize("cpu", topi.Target.all(), ids=str)
def test_no_row_of_a_target_repeats_a_generic_rows_functions(cpu):
    """This also covers the operators whose rows have a kernel and no schedule."""
    for op in all_operators():
        generic = {(row.schedule, row.kernel) for row in registry.built_in_rows(op, ("generic",))}
        assert not [row.name for row in own_rows(op, cpu) if (row.schedule, row.kernel) in generic]


@pytest.mark.parametrize(("old", "new"), ALIASES.items())
def test_an_alias_names_a_row_on_its_own_family_alone(old, new):
    target = topi.Target("x86-avx2" if old.endswith(".x86") else "arm-neon")
    assert registry.rows_named("conv2d", target, old)[-1].name == new
    assert not registry.rows_named("conv2d", topi.Target("generic"), old)


@pytest.mark.skipif("x86" not in topi.Target().keys, reason="it runs x86's rows")
def test_an_old_name_runs():
    case = Case(attrs={"data_layout": "NHWC"})
    operands, attrs = case.arguments()
    assert_same(topi.conv2d(*operands, **attrs, implementation="conv2d_nhwc.x86"), case.expected())


def test_spatial_packs_name_still_serves_the_layers_that_it_cannot_run():
    for op, data, weight in [
        ("conv2d_transpose", np.empty((1, 5, 7, 3), "f4"), np.empty((3, 4, 2, 2), "f4")),
        ("conv2d", np.empty((1, 1, 1, 50_000), "f4"), np.empty((1, 1, 50_000, 2), "f4")),
    ]:
        name = f"{op}_nhwc_spatial_pack.arm_cpu"
        rows = topi.explain(op, data, weight, data_layout="NHWC", target="arm-neon", implementation=name)
        assert rows.chosen.name == f"{op}_nhwc.generic"


CHOICES_ON_A_CPU = """
import os, numpy as np, topi
from topi.schedules import targets
targets.effective_cpu = lambda: ("", os.environ["CPU_NAME"], "")
for channels, side in [(64, 56), (512, 7)]:
    layer = topi.prepare("conv2d", np.ones((channels - 8, channels, 3, 3), "float32"), padding=1, target="x86-avx512")
    print("winograd" in layer.explain(np.ones((1, channels, side, side - 1), "float32")).chosen.name)
"""


@pytest.mark.parametrize(("cpu", "uses_winograd"), [("znver4", ["True", "True"]), ("znver5", ["True", "False"])])
def test_a_core_that_multiplies_faster_sums_large_weights_directly(clean_environment, cpu, uses_winograd):
    assert run_python(CHOICES_ON_A_CPU, clean_environment, CPU_NAME=cpu).stdout.split() == uses_winograd
