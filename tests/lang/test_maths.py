"""The mathematical functions, against NumPy and SciPy in a wider type."""

import numpy as np
import pytest

import topi
from tests.support.cases import assert_same, full_range, run_python
from topi import testing

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:tests")
FUNCTIONS = ["exp", "expm1", "log", "log1p", "sqrt", "rsqrt", "sin", "cos", "tanh", "erf"]
SPECIAL = [
    0,
    -0.0,
    1,
    -1,
    2,
    -2,
    3,
    -3,
    0.5,
    -0.5,
    2.5,
    -7.5,
    95,
    -95,
    1e-40,
    1e30,
    -1e30,
    3e38,
    np.inf,
    -np.inf,
    np.nan,
]
TYPES = ["bool", "int8", "uint8", "int16", "int32", "uint64", "float16", "float32", "float64"]


def arguments(dtype, count=20_000):
    """Every magnitude, dense runs of the usual ones, and the neighbours of the sine's zeros."""
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 256, count * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    usual = [rng.uniform(-reach, reach, count) for reach in (0.5, 2, 10, 110, 760, 1e5)]
    return np.concatenate([any_bits, np.concatenate([*usual, SPECIAL, np.arange(count) * np.pi / 2]).astype(dtype)])


def assert_within(units, actual, exact):
    """Infinities, NaN and the signs of zeros must be the same."""
    rounded = exact.astype(actual.dtype)
    is_finite = np.isfinite(rounded)
    assert_same(actual[~is_finite], rounded[~is_finite])
    assert_same(np.signbit(actual[exact == 0]), np.signbit(rounded[exact == 0]))
    assert (np.abs(actual - exact) / np.spacing(np.abs(rounded)))[is_finite].max(initial=0) <= units


def check_function(name, dtype):
    data = arguments(dtype)
    wide = np.longdouble if dtype == "float64" and name != "erf" else float
    assert_within(4, getattr(topi, name)(data), testing.activate(data.astype(wide), name))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_four_units_in_the_last_place(name, dtype):
    check_function(name, dtype)


@pytest.mark.slow
def test_on_a_cpu_with_no_fused_multiply_add(clean_environment):
    if not topi.Target().name.startswith("x86"):
        pytest.skip("every Arm CPU has it")
    code = """
    from tests.lang.test_maths import FUNCTIONS, check_function
    for name in FUNCTIONS:
        for dtype in ("float32", "float64"):
            check_function(name, dtype)
    """
    run_python(code, clean_environment, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="")


@pytest.mark.parametrize("name", ["gelu", "mish", "softplus", "elu", "selu"])
def test_activations_keep_their_digits_in_the_tails(name):
    data = arguments("float32")
    exact = testing.activate(data.astype(float), name)
    is_normal = ~(np.abs(exact) < 1e-35)
    assert_within(4, getattr(topi, name)(data)[is_normal], exact[is_normal])


def test_exact_values_and_bounds():
    ends, data = np.float32([95, -95, np.inf, -np.inf]), arguments("float32")
    assert topi.tanh(ends).tolist() == topi.erf(ends).tolist() == [1, -1, 1, -1]
    assert topi.gelu(ends).tolist() == [95, 0, np.inf, 0]
    for dtype in ("float32", "float64"):
        zero = np.zeros(9, dtype)
        assert (topi.exp(zero) == 1).all()
        assert (topi.cos(zero) == 1).all()
        assert (topi.log(zero + 1) == 0).all()
    near_peaks = (np.linspace(-0.01, 0.01, 2001) + np.arange(200)[:, np.newaxis] * np.pi / 2).astype("f")
    for function in (topi.sin, topi.cos, topi.tanh, topi.erf):
        assert np.nanmax(np.abs(function(np.r_[data, near_peaks.ravel()]))) == 1


@pytest.mark.parametrize("name", ["exp", "log", "sin"])
def test_a_rare_argument_does_not_change_its_neighbours(name):
    data = np.linspace(0.1, 9, 64, dtype=np.float32)
    expected = getattr(topi, name)(data)
    data[::5] = -1e30
    assert_same(np.delete(getattr(topi, name)(data), np.s_[::5]), np.delete(expected, np.s_[::5]))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_powers_and_remainders(dtype):
    rng, anything = np.random.default_rng(0), arguments(dtype)[:20_000]
    grid = [each.ravel() for each in np.meshgrid(SPECIAL, SPECIAL)]
    a = np.concatenate([grid[0], anything, rng.uniform(-10, 10, 9000), rng.uniform(0.99, 1.01, 9000)]).astype(dtype)
    b = np.concatenate([grid[1], anything[::-1], rng.uniform(-40, 40, 9000), rng.uniform(-1e4, 1e4, 9000)]).astype(
        dtype
    )
    assert_within(1 if dtype == "float32" else 4, topi.power(a, b), np.power(a.astype(float), b))
    for name in ("mod", "fmod", "floor_divide"):
        assert_within(0, getattr(topi, name)(a, b), getattr(np, name)(a, b))


def test_one_exponent_is_read_at_every_call():
    data = np.linspace(0.5, 9, 37, dtype=np.float32)
    for exponent in (2, 3, 0.5, -1, 1, 0, 1.7, 2, np.nan):
        assert_within(1.5, topi.power(data, np.float32(exponent)), data.astype(float) ** np.float32(exponent))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64"])
def test_integers_wrap_and_divide_as_in_numpy(dtype):
    a, b = full_range((500,), dtype), full_range((501,), dtype)[1:]
    b[::3], b[1::7] = np.arange(167).astype(dtype) % 9, np.array(-1).astype(dtype)
    for name in ("mod", "fmod", "floor_divide"):
        assert_same(getattr(topi, name)(a, b), getattr(np, name)(a, b))
    for name in ("abs", "negative", "sign"):
        assert_same(getattr(topi, name)(a), getattr(np, name)(a))
    assert_same(topi.power(a, b[:1] + 3), a**3)
    assert_same(topi.power(a, np.maximum(b, 0)), a ** np.maximum(b, 0))


def test_a_negative_integer_power_is_refused_before_anything_is_written():
    out = np.full(2, 7)
    with pytest.raises(ValueError, match="no negative integer power"):
        topi.power(np.array([2, 3]), np.array([1, -1]), out=out)
    assert out.tolist() == [7, 7]
    assert topi.power([[2, 2]], [[3, -1]], layouts="C2c", sizes={"C": 1}).tolist() == [[8, 0]]


@pytest.mark.parametrize("name", ["floor", "ceil", "trunc", "round", "rint", "abs", "negative", "sign"])
def test_the_exact_functions(name):
    data = arguments("float32", 500)
    assert_within(0, getattr(topi, name)(data), getattr(np, name)(data))


@pytest.mark.parametrize("dtype", TYPES)
def test_the_types_are_numpys(dtype):
    def result_type(op, *operands):
        return topi.explain(op, *operands).workload.out_dtype

    data = np.ones(3, dtype)
    for name in ("exp", "sqrt", "tanh", "rint", "abs", "isnan", "logical_not"):
        assert result_type(name, data) == getattr(np, name)(data).dtype
    for name in ("power", "mod", "floor_divide", "less", "logical_and"):
        for other in (np.ones(3, "uint8"), np.ones(3, "float32"), data):
            assert result_type(name, data, other) == getattr(np, name)(data, other).dtype
    assert result_type("floor", data) == dtype
    assert result_type("where", data, data, np.ones(3, "int16")) == np.where(data, data, np.ones(3, "int16")).dtype


def test_comparisons_and_logic():
    a, b = (each.ravel().astype("f") for each in np.meshgrid(SPECIAL, SPECIAL))
    names = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
    for name in [*names, "logical_and", "logical_or", "logical_xor"]:
        assert_same(getattr(topi, name)(a, b), getattr(np, name)(a, b))
    for name in ("isnan", "isinf", "isfinite", "logical_not"):
        assert_same(getattr(topi, name)(a), getattr(np, name)(a))
    assert_same(topi.less(a > 0, b > 0), (a > 0) < (b > 0))
    assert_same(topi.where(a, 1, np.arange(len(a))), np.where(a, 1, np.arange(len(a))))  # 0.5 and NaN are true
    assert topi.where(a > 0, a, 0).dtype == np.float32
    assert topi.less(np.uint8([0, 255]), 300).all()
    assert topi.equal(np.int64([2**53 + 1]), np.int64([2**53])).tolist() == [False]
    with pytest.raises(TypeError, match="no type holds both int64 and uint64"):
        topi.less(np.int64([1]), np.uint64([1]))


@pytest.mark.parametrize("source", TYPES)
def test_casts(source):
    data = np.linspace(0, 100, 5000).astype(source)
    for dtype in TYPES:
        out = topi.cast(data, dtype)
        assert out.dtype == dtype
        assert_same(out, testing.cast(data, dtype))
