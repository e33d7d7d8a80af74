"""Whatever a public call is given, it works or raises a clear error. It never crashes the interpreter."""

import dataclasses
import inspect
import linecache
import operator
import traceback
import warnings

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import Case, assert_same, integers, run_python
from tests.support.catalogue import OPERATORS, first_sample
from tests.support.fences import fenced, hostile_memory
from tests.support.generators import ANY_GROUPS, convolutions
from tests.support.operators import examples
from topi import graph, schedules
from topi.nn.direct import run_direct

JUNK = [
    *[None, True, 0, -1, 2**31, 2**63, -(10**30), 10**400, 0.5, float("nan"), float("inf"), 1j, "", "x", "NC", b"NC"],
    *[(), [], {}, set(), [None], [[1], [2, 3]], (1, "x"), (2**63, 1), {"C": -1}, {"C": 2**63}, {1: 2}, {"Z": 1}],
    *[{"c": 1}, ("clip", 0, 10**400), ("leaky_relu", 10**400), (10**400, 1), [0.5, 10**400]],
    *[object(), int, len, ..., slice(2), range(0), iter([1]), np.ones(0), np.ones((0, 3)), np.ones((2, 2), complex)],
    *[np.array("x"), np.array([None]), np.zeros(2, "i4,f4"), np.zeros(2, "M8[s]"), np.ma.masked_all(3)],
]


# These may pass on the message of Python or NumPy. That of `numpy.dtype` is clear enough.
BORROWED_MESSAGES = {"var dtype", "const dtype"}
BORROWED_MESSAGES |= {"layout", "concatenate data", "index_of axis", "factor_of axis"}
BORROWED_MESSAGES |= {"logical_shape shape", "map_shape shape", "adjust_factors shape"}
BORROWED_MESSAGES |= {"physical_shape extents", "map_index index"}


def is_deliberate(error):
    """Whether a `raise` in topi made the error, and not an operation that tripped over the value."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    statement = linecache.getline(frame.f_code.co_filename, line)
    return frame.f_globals["__name__"].startswith("topi.") and statement.lstrip().startswith("raise ")


def assert_junk_is_refused_clearly(function, *arguments, **keywords):
    """Each parameter in turn takes each value."""
    signature, faults = inspect.signature(function), []
    given = signature.bind(*arguments, **keywords).arguments
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            given |= given.pop(name, {})
    for name in dict.fromkeys([*[name for name in signature.parameters if name != "attrs"], *given]):
        for junk in JUNK:
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    function(**{**given, name: junk})
            except (ValueError, TypeError, MemoryError) as error:
                if not is_deliberate(error) and not {name, f"{function.__name__} {name}"} & BORROWED_MESSAGES:
                    faults.append(f"{name}={junk!r:.30}: {error!r:.100}")
            except Exception as error:
                faults.append(f"{name}={junk!r:.30}: {error!r:.100}")
    assert faults == []
    function(**given)


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.sampled(4)
def test_every_operator_and_its_graph_form(op):
    sample = first_sample(op)
    for home in (topi, graph):
        assert_junk_is_refused_clearly(operator.attrgetter(op)(home), *sample.operands, **sample.attrs)


DATA, WEIGHT, X = integers((2, 8, 5, 7)), integers((8, 8, 3, 2)), graph.var("x", (2, 1, 5))
BLOCKED, BYTES = integers((2, 1, 5, 7, 8)), integers((2, 1, 5, 7, 8), "uint8")
LAYOUT, MODEL = topi.Layout("NC4c"), graph.build(graph.relu(graph.var("x", (None, 3))))


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (topi.nn.conv2d_nchw, (DATA, WEIGHT, 1, 0, 1)),
        (topi.nn.conv2d_NCHWc, (BLOCKED, integers((1, 1, 3, 2, 8, 8)), 1, 0, 1, "NCHW8c", "NCHW8c")),
        (topi.nn.conv2d_NCHWc_int8, (BYTES, integers((1, 1, 3, 2, 2, 8, 4), "int8"), 1, 0, 1, "NCHW8c", "NCHW8c")),
        (topi.nn.depthwise_conv2d_nhwc, (DATA, integers((3, 2, 7, 1)), 1, 0, 1)),
        (topi.nn.depthwise_conv2d_NCHWc, (BLOCKED, integers((1, 1, 3, 2, 1, 8)), 1, 0, 1, "NCHW8c", "NCHW8c")),
        (topi.nn.group_conv2d_transpose_nchw, (DATA, WEIGHT, 1, 0, None, 0, 2)),
        (topi.prepare, ("conv2d", WEIGHT)),
        (topi.prepare("conv2d", WEIGHT).__call__, (DATA,)),
        (topi.prepare("conv2d", WEIGHT).explain, (DATA,)),
        (lambda op, data, weight, target=None: topi.explain(op, data, weight, target=target), ("conv2d", DATA, WEIGHT)),
        (lambda op, data, axis=0: topi.explain(op, data, axis), ("sum", DATA)),
        (lambda op, data, weight: topi.infer_shape(op, data, weight), ("conv2d", DATA.shape, WEIGHT.shape)),
        (lambda op, a, b: topi.infer_shape(op, a, b), ("add", (3, None), (3, 1))),
        (topi.set_num_threads, (2,)),
        (topi.Target, ("generic",)),
        (topi.Layout, ("NC",)),
        (LAYOUT.index_of, ("C",)),
        (LAYOUT.factor_of, ("C",)),
        (LAYOUT.logical_shape, ((1, 2, 4), {"C": 7})),
        (LAYOUT.physical_shape, ({"N": 1, "C": 7},)),
        (LAYOUT.map_shape, ((1, 2, 4), "CN")),
        (LAYOUT.map_index, ((0, 1, 3), "CN")),
        (LAYOUT.adjust_factors, ("NC", (1, 1))),
        (LAYOUT.transform_like, ("NW4w", "WN")),
        (schedules.Tile, (6, 2, 32)),
        (schedules.Winograd, (schedules.Tile(6, 2, 32),)),
        (graph.var, ("x", (None, 3))),
        (graph.const, (DATA,)),
        (graph.reshape, (X, (-1,))),
        (graph.flatten, (X,)),
        (graph.squeeze, (X,)),
        (graph.expand_dims, (X, 1)),
        (graph.transpose, (X,)),
        (graph.slice, (X, [0], [1])),
        (graph.cast, (X, "int8")),
        (graph.build, (X,)),
        (MODEL.run, ({"x": np.ones((2, 3), "f")},)),
        (lambda x: MODEL(x=x), (np.ones((2, 3), "f"),)),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_other_public_calls(function, arguments):
    assert_junk_is_refused_clearly(function, *arguments)


def test_an_expression_that_lies_about_its_shape():
    small = graph.const(np.ones(3, np.float32))
    with pytest.raises(TypeError, match=r"comes from topi\.graph's functions"):
        dataclasses.replace(small, shape=(10**7,))
    for level in (0, 3):
        assert graph.build(dataclasses.replace(graph.relu(small), shape=(10**7,)), level)().tolist() == [1, 1, 1]


def test_features_that_the_cpu_lacks_are_an_error_not_an_illegal_instruction(clean_environment):
    code = """
    import pytest, topi
    pytest.raises(topi.TargetError, topi.relu, [1.0] * 99).match("turns on xop, which this CPU lacks")
    """
    if not topi.Target.available()[0].name.startswith("x86"):
        pytest.skip("the feature is one that only old AMD CPUs have")
    run_python(code, clean_environment, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="+xop")


@st.composite
def any_schedules(draw, kinds, tiles):
    """Every field is free. Each tile compiles a kernel, so those are few."""
    kind, counts = draw(st.sampled_from(kinds)), st.one_of(st.integers(1, 9), st.sampled_from([64, 1000, 2**31 - 1]))
    fields = {field.name: st.booleans() if field.type is bool else counts for field in dataclasses.fields(kind)}
    fields |= {"tile": st.sampled_from(tiles).map(lambda sizes: schedules.Tile(*sizes))}
    if kind is schedules.Winograd:
        fields |= {"size": st.sampled_from([2, 4, 2, 4, 3]), "chunk_channels": st.integers(1, 260)}
    if kind in (schedules.DepthwiseRuns, schedules.MatrixDots, schedules.MatrixPanels):
        fields |= {"stage_data": st.just(False), "stage_out": st.just(False)}
    return kind(**draw(st.fixed_dictionaries(fields)))


TILES = [(1, 1, 16), (3, 5, 64), (16, 1, 32), (2, 16, 16)]
KINDS = [getattr(schedules, name) for name in schedules.__all__ if name not in ("Schedule", "Tile")]


def right_or_refused(op, data, weight, attrs, expected, schedule, at_end):
    """Returns whether the schedule ran."""
    geometry = [attrs.pop(name, None) for name in ("strides", "padding", "dilation")]
    geometry[1] = "SAME_UPPER" if geometry[1] == "SAME" else geometry[1]
    try:
        with hostile_memory(at_end):
            out = run_direct(
                "direct", fenced(data, at_end), fenced(weight, at_end), *geometry, None, schedule, op, **attrs
            )
    except ValueError as error:
        refusal = str(error)
        assert "does not apply" in refusal or "bytes of scratch" in refusal
        return False
    bounds = {schedules.ScaledInt16: 2e-3, schedules.WinogradInt16: 2e-3, schedules.Winograd: 2e-5}
    bounds[schedules.OverlapSave] = 2e-5
    margin = bounds.get(type(schedule), 0) * np.abs(expected).max(initial=100)
    np.testing.assert_allclose(out, expected, rtol=0, atol=margin)
    return True


def check_case(case, schedule, at_end):
    case.bias = case.residual = False
    (data, weight, _), attrs = case.arguments()
    attrs = {"strides": 1, "dilation": 1, **attrs}
    return right_or_refused(case.op, data, weight, attrs, case.expected(), schedule, at_end)


def test_a_hand_made_schedule_is_right_or_refused():
    ran = []
    layers = st.booleans().flatmap(lambda flag: convolutions(2, flag, ANY_GROUPS, ["float32", "float32", "int8"]))

    @examples(80)
    @given(layers, any_schedules(KINDS, TILES), st.booleans())
    def run(case, schedule, at_end):
        ran.append(check_case(case, schedule, at_end))

    run()
    assert set(ran) == {True, False}


def test_a_hand_made_schedule_on_the_layers_of_its_kind():
    ran = []

    @examples(32)
    @given(
        any_schedules(
            [schedules.Winograd, schedules.DepthwiseRuns, schedules.SlidingRows, schedules.FilterRows], TILES
        ),
        st.tuples(st.integers(1, 3), st.integers(2, 50), st.integers(1, 21), st.integers(1, 37), st.integers(0, 3)),
        st.booleans(),
    )
    def run(schedule, sizes, at_end):
        batch, channels, height, width, padding = sizes
        groups = 1 if isinstance(schedule, schedules.Winograd) else channels
        attrs = {"data_layout": "NHWC", "padding": padding, "groups": groups}
        case = Case(batch, channels, channels, (height + 2, width + 2), (3, 3), attrs=attrs)
        ran.append(check_case(case, schedule, at_end))

    run()
    assert set(ran) == {True, False}


def test_a_hand_written_record_for_dense():
    """No direct call takes a dense layer's schedule, but a tuning record may be edited."""
    followed = []

    @examples(32)
    @given(any_schedules(KINDS, TILES), st.sampled_from([(1, 3, 70), (37, 1300, 21), (9, 2, 1)]), st.booleans())
    def run(schedule, sizes, at_end):
        data, weight = (fenced(integers(shape), at_end) for shape in (sizes[:2], sizes[:0:-1]))
        record = schedules.records.Record("dense_pack.generic", schedule)
        with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(), hostile_memory(at_end):
            warnings.simplefilter("ignore")
            patch.setattr(schedules.records.Records, "find", lambda *_: record)
            topi.strategy.registry.invalidate()
            try:
                assert_same(topi.dense(data, weight), data @ weight.T)
                followed.append(topi.explain("dense", data, weight).schedule == schedule)
            finally:
                topi.strategy.registry.invalidate()

    run()
    assert set(followed) == {True, False}
