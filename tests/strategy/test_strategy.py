"""The tables, `explain`, `implementation=` and `register`."""

import numpy as np
import pytest

import topi
from tests.support.cases import Case, applicable, assert_same

SAMPLES = [
    Case(
        dtype=dtype,
        inputs=inputs,
        outputs=outputs,
        kernel=kernel,
        attrs={"data_layout": layout, "padding": "SAME", "groups": groups},
    )
    for layout in ("NCHW", "NHWC", "NCHW8c", "HWCN")
    for dtype in ("float32", "int8")
    for inputs, outputs, kernel, groups in [
        (3, 5, (3, 4), 1),
        (21, 19, (1, 1), 1),
        (21, 21, (3, 4), 21),
        (21, 19, (3, 3), 1),
        (20, 20, (2, 1), 5),
    ]
]


def test_every_implementation_runs_on_every_target(any_target):
    ran = {name for case in SAMPLES for name in case.check(target=any_target)}
    ran.update(Case(1, 21, 19, kernel=(3, 3)).check(target=any_target, precision="fast"))
    ran.update(Case(1, 1, 1, box=True).check(target=any_target))
    operands, attrs = SAMPLES[0].arguments()
    assert ran == {row.name for row in topi.explain("conv2d", *operands, **attrs, target=any_target)}


def chosen(target, layout, inputs, outputs, size, kernel, batch=1):
    data = np.empty(topi.Layout("NCHW").map_shape((batch, inputs, size, size), layout), np.float32)
    weight = np.empty((outputs, inputs, kernel, kernel), np.float32)
    return topi.prepare(
        "conv2d", weight, data_layout=layout, kernel_layout="OIHW", padding="SAME", target=target, precision="high"
    ).explain(data)


@pytest.mark.parametrize(
    ("cpu", "layout", "layer", "name"),
    [
        ("x86-avx2", "NHWC", (64, 64, 56, 3), "conv2d_nhwc.generic"),
        ("x86-avx512", "NCHW16c", (64, 64, 56, 3), "conv2d_NCHWc.generic"),
        ("x86-avx512", "NCHW16c", (64, 256, 56, 1), "conv2d_NCHWc_runs.x86"),
        ("x86-avx512", "NCHW16c", (1024, 256, 14, 1), "conv2d_NCHWc_1x1.x86"),
        ("x86-avx512-vnni", "NHWC", (64, 256, 56, 1), "conv2d_nhwc_runs.x86"),
        ("x86-avx512-vnni", "NHWC", (1024, 256, 14, 1), "conv2d_nhwc.generic"),
        ("x86-avx2", "NCHW", (64, 256, 56, 1), "conv2d_nchw.generic"),
        ("x86-avx2", "NCHW", (512, 512, 7, 3), "conv2d_any_layout.generic"),
        ("x86-avx2", "NHWC", (3, 32, 224, 3), "conv2d_nhwc_runs.x86"),
        ("x86-avx2", "NHWC", (3, 64, 224, 7), "conv2d_stem.generic"),
        ("x86-avx2", "NHWC", (1, 1, 512, 5), "conv2d_few_channels_sliding.generic"),
        ("x86-avx2", "NCHW", (3, 4, 224, 7), "conv2d_few_channels.generic"),
        ("arm-neon", "NHWC", (64, 64, 56, 3), "conv2d_nhwc.generic"),
        ("arm-neon", "NCHW", (64, 256, 56, 1), "conv2d_nchw_spatial_pack.arm_cpu"),
        ("arm-neon", "NCHW4c", (64, 256, 56, 1), "conv2d_NCHWc_1x1.arm_cpu"),
        ("generic", "HWCN", (64, 64, 14, 3), "conv2d_hwcn.generic"),
    ],
)
def test_choices_for_any_target_on_any_host(cpu, layout, layer, name):
    assert chosen(cpu, layout, *layer).chosen.name == name


@pytest.mark.parametrize(
    ("dtype", "name"), [("float32", "group_conv2d_nhwc.generic"), ("int8", "group_conv2d_words_int8.generic")]
)
def test_groups_of_several_channels_are_not_depthwise(dtype, name):
    case = Case(1, 128, 128, (28, 30), (3, 3), dtype, attrs={"groups": 32, "padding": 1, "data_layout": "NHWC"})
    operands, attrs = case.arguments()
    rows = topi.explain("conv2d", *operands, **attrs, target="x86-avx2")
    assert rows.chosen.name == name
    assert not any(each.startswith("depthwise") for each in applicable(rows))


@pytest.mark.parametrize(("rows", "depth", "kernel"), [(1, 2048, "dots"), (500, 16, "panels")])
def test_dot_products_serve_few_long_sums_and_panels_many_short_ones(rows, depth, kernel):
    a, b = np.empty((rows, depth), np.float32), np.empty((1000, depth), np.float32)
    for op in ("dense", "batch_matmul"):
        assert topi.explain(op, a, b, target="x86-avx2").chosen.name == f"{op}_{kernel}.generic"


def test_explain_gives_one_choice_and_a_reason_for_each_row():
    rows = chosen("x86-avx2", "NHWC", 64, 64, 56, 3)
    reasons = {row.name: row.reason for row in rows}
    assert [row.chosen for row in rows].count(True) == 1
    assert [row.plevel for row in rows] == sorted((row.plevel for row in rows), reverse=True)
    assert rows[0].plevel < 30  # the default of `register`
    assert reasons["conv2d_NCHWc_1x1.x86"] == "the data is not blocked by channel (NCHWc)"
    assert reasons["conv2d_any_layout.generic"] == "outranked by conv2d_nhwc.generic"
    assert "* conv2d_nhwc.generic" in str(rows)


def test_a_target_that_the_cpu_lacks_is_an_error():
    missing = next(target for target in topi.Target.all() if target not in topi.Target.available())
    data = np.ones((1, 1, 2, 2))
    with pytest.raises(topi.TargetError, match=f"conv2d: target {missing} needs"):
        topi.conv2d(data, data, target=missing)
    with pytest.raises(topi.TargetError, match=f"conv2d: target {missing} needs"):
        topi.prepare("conv2d", data, target=missing)(data)


def test_the_environment_names_the_default_target(monkeypatch):
    data = np.ones((1, 1, 2, 2))
    monkeypatch.setenv("TOPI_TARGET", "generic")
    assert topi.explain("conv2d", data, data).workload.target == topi.Target("generic")
    monkeypatch.setenv("TOPI_TARGET", "avx2")
    with pytest.raises(topi.TargetError, match="TOPI_TARGET 'avx2' is unknown"):
        topi.conv2d(data, data)


@pytest.mark.parametrize(
    ("former", "newer"), [("x86-avx512-vnni", "x86-avx512-amx"), ("arm-neon-dot", "arm-neon-i8mm")]
)
def test_a_row_for_a_target_also_serves_the_target_that_extends_it(former, newer):
    data = np.ones((1, 1, 2, 2))
    with topi.strategy.register("conv2d", "mine", doubled_reference, target=former):
        assert topi.explain("conv2d", data, data, target=newer).chosen.name == "mine"


def doubled_reference(workload, weight):
    names = ("strides", "padding", "dilation", "data_layout", "kernel_layout", "out_layout")
    attrs = {name: getattr(workload, name) for name in names}
    attrs["sizes"] = {"C": workload.in_channels, "O": workload.out_channels}

    def run(data, out):
        assert not data.flags.writeable
        out[...] = 2 * topi.testing.conv(data, weight, **attrs)

    return run


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW8c"])
def test_a_registered_implementation_gets_the_epilogue(layout):
    case = Case(residual=True, attrs={"data_layout": layout, "activation": ("clip", 1, 30), "padding": "SAME"})
    (data, weight, bias), attrs = case.arguments()
    with topi.strategy.register("conv2d", "doubled", doubled_reference, plevel=30):
        assert topi.explain("conv2d", data, weight, **attrs).chosen.name == "doubled"
        assert_same(topi.conv2d(data, weight, bias, **attrs), topi.testing.conv(2 * data, weight, bias, **attrs))
    assert_same(topi.conv2d(data, weight, bias, **attrs), case.expected())


def test_a_prepared_operator_follows_the_registry():
    (data, weight, _), attrs = Case().arguments()
    op = topi.prepare("conv2d", weight, **attrs)
    plain = op(data)
    handle = topi.strategy.register("conv2d", "doubled", doubled_reference)
    assert_same(op(data), 2 * plain)
    handle.remove()
    handle.remove()
    assert_same(op(data), plain)


def test_priority_conditions_and_table_of_a_registration():
    (data, weight, _), _ = Case().arguments()

    def single_image(workload):
        return workload.batch == 1

    def row(**options):
        return next((row for row in topi.explain("conv2d", data, weight, **options) if row.name == "mine"), None)

    with topi.strategy.register("conv2d", "mine", doubled_reference, target="arm_cpu", needs=[single_image]):
        assert row(target="x86-avx2") is None
        assert row(target="arm-neon").reason == "the condition single_image does not hold"
    with topi.strategy.register(
        "conv2d", "mine", doubled_reference, needs=[topi.strategy.Condition("never", lambda _: False)]
    ):
        with pytest.raises(ValueError, match="mine does not apply: never"):
            topi.conv2d(data, weight, implementation="mine")
        with pytest.raises(ValueError, match="already has an implementation named 'mine'"):
            topi.strategy.register("conv2d", "mine", doubled_reference, target="x86")
    with topi.strategy.register("conv2d", "mine", doubled_reference, plevel=0):
        assert not row().chosen
        assert_same(topi.conv2d(data, weight, implementation="mine"), 2 * topi.conv2d(data, weight))


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"op": "conv"}, ValueError, "the operator 'conv' is unknown"),
        ({"name": ""}, ValueError, "the name must be a non-empty string"),
        ({"make": 3}, TypeError, "make must be a function"),
        ({"target": "cuda"}, topi.TargetError, "target 'cuda' is unknown"),
        ({"plevel": "high"}, ValueError, "plevel must be an integer"),
        ({"needs": ["x"]}, TypeError, "needs takes Condition objects"),
    ],
)
def test_bad_registrations(changes, error, message):
    with pytest.raises(error, match=f"^register: {message}"):
        topi.strategy.register(**{"op": "conv2d", "name": "mine", "make": doubled_reference, **changes})
