"""A user's own formulas."""

import math
import pickle

import numpy as np
import pytest

import topi
from tests.support.cases import Case, assert_same, run_python
from tests.support.operators import sample
from topi import graph, lang, testing

GAIN = 2
DATA = sample((3, 5, 37)) / np.float32(7)


@lang.elementwise
def snake(x, alpha=1.0):
    return x + lang.sin(alpha * x) ** 2 / alpha


def snake_in_numpy(x, alpha=1.0):
    return x + np.sin(alpha * x.astype(float)) ** 2 / alpha


def close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=3e-6, atol=3e-6)


def test_on_arrays_with_broadcasting_defaults_and_options(target):
    alpha = np.linspace(1, 2, 5, dtype=np.float32)
    close(snake(DATA, target=target), snake_in_numpy(DATA))
    close(snake(DATA, alpha=0.5, target=target), snake_in_numpy(DATA, 0.5))
    out = DATA.copy()
    assert snake(out, alpha, layouts=("NCW", "C"), out=out, target=target) is out
    close(out, snake_in_numpy(DATA, alpha[:, np.newaxis]))


def test_every_operator_of_python():
    def formula(where, a, b):
        first = where((a > b) & ~(a == 3) | (b >= 9) ^ (a != b), a // b + a % b, -a / b) + (a <= b) - (a > 1)
        return first + 2**b / 1e6 + abs(+a) ** 3 * np.float32(0.01) + (7 - a) * (5 // b) + 5 % b

    a, b = sample((41, 3)), sample((3,), seed=1) + 21
    np.testing.assert_allclose(
        lang.elementwise(lambda a, b: formula(lang.where, a, b))(a, b), formula(np.where, a, b), 1e-6
    )


def test_result_types():
    small = np.int8([-3, 100])
    for function, operands, dtype in [
        (lambda a, b: a * b + 1, (small, small), "int8"),
        (lambda a: a * 0.5, (small,), "float64"),
        (lambda a: a / 2, (small,), "float64"),
        (lambda a: a > 0, (small,), "bool"),
        (lambda a, b: a + b, (DATA, 2), "float32"),
        (lambda a: a * a, (DATA.astype("float16"),), "float16"),
    ]:
        out = lang.elementwise(function)(*operands)
        assert out.dtype == dtype
        assert_same(out, function(*operands))
    assert lang.elementwise(lambda a: a + 1000)(small).tolist() == [997, 1100]
    assert lang.elementwise(lambda a: a + -1)(np.uint64([2**63])).tolist() == [2.0**63]
    assert lang.elementwise(lambda c: lang.where(c, 0.1, 2))([True, False]).tolist() == [0.1, 2]
    assert lang.elementwise(lambda x: 3)(DATA).tolist() == np.full(DATA.shape, 3).tolist()


def test_closures_never_share_code():
    def scaled(factor):
        return lang.elementwise(lambda x: 1 / (x * factor))

    ones = np.ones(20, np.float32)
    for factor, expected in [(2.0, 0.5), (4.0, 0.25), (0.0, np.inf), (-0.0, -np.inf), (2.0, 0.5)]:
        assert scaled(factor)(ones)[0] == expected
        assert topi.dense(ones, np.eye(20, dtype="f"), activation=scaled(factor))[0] == expected


def test_a_name_that_is_given_another_value_is_noticed(monkeypatch):
    offset = 0
    formula = lang.elementwise(lambda x: x * GAIN + offset)
    assert formula([1.0]) == 2
    monkeypatch.setitem(globals(), "GAIN", 3)
    assert formula([1.0]) == 3
    offset = 10
    assert formula([1.0]) == 13


@pytest.mark.slow
def test_the_disk_cache_is_keyed_by_content(clean_environment, tmp_path):
    code = "import topi; print(topi.lang.elementwise(lambda x: x * {})([1.0] * 9)[0])"

    def run(factor):
        printed = run_python(code.format(factor), clean_environment, TOPI_CACHE_DIR=str(tmp_path)).stdout
        return float(printed), len(list(tmp_path.rglob("elementwise*.bin")))

    assert [run(2), run(3), run(2)] == [(2, 1), (3, 2), (2, 2)]


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_as_the_activation_of_every_kernel(layout, target):
    operands, attrs = Case(inputs=19, kernel=(3, 3), attrs={"data_layout": layout}).arguments()
    expected = testing.conv(*operands, **attrs, activation=lambda x: snake_in_numpy(x, 0.25))
    for row in topi.explain("conv2d", *operands, **attrs, target=target):
        if row.applies:
            out = topi.conv2d(*operands, **attrs, activation=(snake, 0.25), implementation=row.name, target=target)
            np.testing.assert_allclose(out, expected, atol=2e-2, err_msg=row.name)


def test_activations_that_are_refused():
    data = np.ones((2, 3), np.int8)
    with pytest.raises(TypeError, match="has no exact int32 result"):
        topi.dense(data, data, activation=snake)
    with pytest.raises(ValueError, match=r"decorated with topi\.lang\.elementwise"):
        topi.dense(DATA[0], DATA[0], activation=lambda x: x)
    with pytest.raises(ValueError, match="needs a number for each"):
        topi.dense(DATA[0], DATA[0], activation=(snake, DATA))
    with pytest.raises(TypeError, match="missing a required argument: 'b'"):
        topi.dense(DATA[0], DATA[0], activation=lang.elementwise(lambda a, b: a + b))


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (lambda x: x if x > 0 else 0, r"topi\.lang\.where\(condition, a, b\)"),
        (lambda x: 0 < x < 1, r"&, \| and ~"),
        (lambda x: max(x, 0), r"topi\.lang\.maximum"),
        (lambda x: np.sin(x), r"write topi\.lang\.sin"),
        (lambda x: np.abs(x), r"write topi\.lang\.abs"),
        (lambda x: np.where(x > 0, x, 0), r"write topi\.lang\.where"),
        (lambda x: np.maximum(0, x), r"write topi\.lang\.maximum"),
        (lambda x: np.add(x, 1), "write Python's operator"),
        (lambda x: np.arctan(x), r"use the functions of topi\.lang"),
        (lambda x: math.exp(x), r"topi\.lang\.exp in place of math\.exp"),
        (lambda x: topi.exp(x), r"topi\.lang\.exp in place of topi\.exp"),
        (lambda x: x * DATA, "pass an array as an operand"),
        (lambda x: x[0], "another operand"),
        (lambda x: x.mean(), r"functions of topi\.lang"),
        (lambda x: x & 3, "comparisons in brackets"),
        (lambda x: (x, x), "must return one value"),
        (lambda x: None, "must return one value"),
    ],
)
def test_what_cannot_be_traced_is_told_what_to_write(function, advice):
    with pytest.raises((TypeError, AttributeError), match=advice):
        lang.elementwise(function)(DATA)


def test_functions_that_are_no_formulas():
    for function in (3, lambda: 1, lambda *xs: 1, lambda x, *, y: 1, lambda x, out: 1):
        with pytest.raises(TypeError, match=r"takes a function|by position|cannot name an operand out"):
            lang.elementwise(function)
    with pytest.raises(TypeError, match="use topi's own functions"):
        lang.exp(DATA)


def test_formulas_call_one_another_and_may_be_long():
    @lang.elementwise
    def many(x):
        for _ in range(1500):
            x = x + 1
        return snake(x - 1500, 2)

    close(many(np.rint(DATA)), snake_in_numpy(np.rint(DATA), 2))


def test_pickles_need_no_source():
    local = lang.elementwise(lambda x, slope=0.5: lang.where(x < 0, x * slope, snake(x)))
    weight = np.eye(37, dtype=np.float32)
    x = graph.var("x", (None, 5, 37))
    holders = (
        local,
        topi.prepare("dense", weight, activation=local),
        graph.build(graph.dense(x, weight, activation=local)),
    )
    for holder in (*holders, graph.build(local(x))):
        stored = pickle.dumps(holder)
        assert b"test_formulas" not in stored
        loaded = pickle.loads(stored)
        close(loaded(x=DATA) if isinstance(loaded, graph.Model) else loaded(DATA), local(DATA))


def test_a_damaged_formula_is_refused():
    for text in ['[1,["fork",0]]', '[1,["add",0,1]]', '[1,["exp"]]', "[1]", "{", '[1,["constant","x"],["exp",1]]']:
        with pytest.raises(ValueError, match="formula is damaged"):
            topi.apply_formula([DATA], {"steps": text})
