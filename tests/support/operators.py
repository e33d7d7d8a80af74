"""Running the operators that are not convolutions against their references."""

import operator

import numpy as np
from hypothesis import settings, strategies as st

import topi
from tests.support.cases import applicable, poison
from tests.support.generators import data_layouts

TOLERANCES = {"float16": 2e-3, "float32": 4e-6, "float64": 1e-13}


def examples(count):
    """Many examples compile a kernel, so there are few, and without --full only a quarter of them run."""
    return settings(max_examples=count if settings.default.max_examples > 100 else max(2, count // 4))


def laid_out(plain, axes, layout):
    """With poison in the spare lanes."""
    fill = True if plain.dtype == bool else poison(plain.dtype)
    return topi.testing.layout_transform(plain, axes, layout, fill=fill)


def sample(shape, dtype="float32", seed=0):
    """Small whole numbers, on which sums are exact."""
    low = 0 if np.dtype(dtype).kind in "bu" else -20
    return np.random.default_rng([seed, *shape]).integers(low, 2 if dtype == "bool" else 21, shape).astype(dtype)


@st.composite
def images(draw, rank=2, dtypes=("float32",)):
    """An array in any layout, and the keywords that describe it."""
    space = "DHW"[-rank:]
    size = draw(st.tuples(*[st.integers(1, {1: 90, 2: 27, 3: 9}[rank])] * rank))
    shape = (draw(st.integers(1, 3)), draw(st.sampled_from([1, 3, 5, 16, 17, 40])), *size)
    layout, sizes = draw(data_layouts(space)), dict(zip("NC" + space, shape, strict=True))
    data = laid_out(sample(shape, draw(st.sampled_from(dtypes))), "NC" + space, layout)
    return data, {"layout": layout, "sizes": sizes}


def shapes_of(argument):
    if isinstance(argument, list) and isinstance(argument[0], np.ndarray):
        return [array.shape for array in argument]
    return argument.shape if isinstance(argument, np.ndarray) else argument


def check(op, expected, *arguments, dtype=None, exact=True, **attrs):
    """Runs every implementation that applies, into a poisoned result. Returns their names."""
    rows, function = topi.explain(op, *arguments, **attrs), operator.attrgetter(op)(topi)
    dtype = np.dtype(dtype or expected.dtype)
    assert rows.workload.out_dtype == dtype
    assert topi.infer_shape(op, *map(shapes_of, arguments), **attrs) == expected.shape
    names = applicable(rows)
    for name in names:
        out = np.full(expected.shape, True if dtype.kind == "b" else poison(dtype), dtype)
        assert function(*arguments, **attrs, implementation=name, out=out) is out
        if exact:
            np.testing.assert_array_equal(out, expected.astype(dtype), err_msg=name)
        else:
            tolerance = TOLERANCES.get(dtype.name, 0)
            margin = tolerance * np.abs(expected[np.isfinite(expected)]).max(initial=0) if tolerance else 0.5001
            np.testing.assert_allclose(out, expected, rtol=tolerance, atol=margin, err_msg=name)
    return names
