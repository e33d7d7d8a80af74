"""The binary operators, and what `Layout` does for them."""

import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import assert_same
from tests.support.generators import layouts
from tests.support.operators import check, examples, laid_out, sample
from topi import Layout

BINARY = ["add", "subtract", "multiply", "divide", "maximum", "minimum"]
pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in:RuntimeWarning")


@pytest.mark.parametrize("op", BINARY)
@pytest.mark.parametrize("channels", [16, 32, 21])
@pytest.mark.parametrize("small", ["C", "NHWC", "NCHW1c"])
def test_nhwc_held_in_blocks(op, channels, small):
    image = sample((2, 5, 7, channels))
    other = sample((channels,) if small == "C" else (2, 5, 7, 1), seed=1)
    pairs = [
        (image, laid_out(image, "NHWC", "NCHW16c"), "NCHW16c"),
        (other, other if small == "C" else laid_out(other, "NHWC", small), small),
    ]
    for plain, held, names in (zip(*order, strict=True) for order in (pairs, pairs[::-1])):
        expected = topi.testing.layout_transform(getattr(np, op)(*plain), "NHWC", "NCHW16c")
        check(op, expected, *held, layouts=names, sizes={"C": channels})


@pytest.mark.parametrize(
    ("shape", "layout"), [((), None), ((), ""), ((1,), "C"), ((1,), None), ((8,), "C"), ((1, 1, 1, 1), "NHWC")]
)
def test_a_small_operand_is_not_split_into_blocks(shape, layout):
    image, factor = sample((2, 3, 5, 8)), sample(shape, seed=3)
    out = topi.multiply(laid_out(image, "NHWC", "NCHW8c"), factor, layouts=("NCHW8c", layout))
    assert_same(out, laid_out(image * factor, "NHWC", "NCHW8c"))


@st.composite
def operands(draw):
    extents = dict(
        zip(
            "NCHW",
            draw(st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(1, 5), st.integers(1, 19))),
            strict=True,
        )
    )
    drawn = []
    for seed, axes in enumerate(draw(st.permutations(["NCHW", draw(st.sampled_from(["NCHW", "C", "W", "HW", "NC"]))]))):
        sizes = {axis: draw(st.sampled_from([extents[axis], extents[axis], 1])) for axis in axes}
        layout = draw(st.sampled_from([axes, axes[::-1]]) | layouts(axes))
        drawn.append((laid_out(sample(tuple(sizes.values()), seed=seed), axes, layout), layout, sizes))
    return zip(*drawn, strict=True)


@examples(40)
@given(operands(), st.none() | layouts("NCHW"))
def test_any_layouts(target, drawn, out_layout):
    arrays, names, sizes = drawn
    attrs = {"layouts": names, "sizes": sizes, "out_layout": out_layout}
    check("subtract", topi.testing.broadcast(np.subtract, *arrays, **attrs), *arrays, **attrs, target=target)


@pytest.mark.parametrize(
    "shapes",
    [
        ((3, 1, 5), (4, 1)),
        ((), ()),
        ((0, 3), (3,)),
        ((211, 199, 3), (3,)),
        ((211, 199, 3), (211, 199, 1)),
        ((70001,), ()),
    ],
)
def test_without_layouts_it_is_numpys(target, shapes):
    a, b = sample(shapes[0]), sample(shapes[1], seed=1)
    check("subtract", np.asarray(a - b), a, b, target=target)


TYPES = ["bool", "uint8", "int8", "int32", "uint64", "int64", "float16", "float32", "float64"]


@pytest.mark.parametrize(("index", "types"), list(enumerate(itertools.combinations_with_replacement(TYPES, 2))))
@pytest.mark.sampled(3)
def test_types_are_numpys(index, types):
    a, b = sample((3, 37), types[0]), sample((37,), types[1], seed=1)
    for op in BINARY if types[0] == types[1] else [BINARY[index % len(BINARY)]]:
        if op == "subtract" and types == ("bool", "bool"):
            with pytest.raises(TypeError, match="booleans"):
                topi.subtract(a, b)
        else:
            check(op, getattr(np, op)(a, b), a, b)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
@pytest.mark.parametrize("number", [3, 2.5, True])
def test_python_numbers(dtype, number):
    data = sample((9,), dtype)
    for out, expected in [(topi.multiply(data, number), data * number), (topi.divide(number, data), number / data)]:
        assert out.dtype == expected.dtype
        assert_same(out, expected)


def test_every_float16_survives_and_rounds_as_in_numpy():
    every = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    for factor in np.float16([1, 0.3333, 1.5, 2**-10, 1000]):
        assert_same(topi.multiply(every, factor), every * factor)


def test_float16_overflows_only_from_halfway_past_its_largest_value():
    largest, steps = np.float16([65504] * 4 + [-65504] * 4), np.float16([0, 1, 15.99, 16, 0, -1, -15.99, -16])
    assert topi.add(largest, steps).tolist() == [65504] * 3 + [np.inf] + [-65504] * 3 + [-np.inf]


@pytest.mark.parametrize("op", ["maximum", "minimum"])
def test_nan_wins_on_either_side(target, op):
    a, b = np.float32([np.nan, 1, np.nan, -np.inf, 2] * 7), np.float32([1, np.nan, np.nan, np.inf, 3] * 7)
    check(op, getattr(np, op)(a, b), a, b, target=target)


def test_a_fused_activation():
    a, b = sample((5, 19)), sample((19,), seed=1)
    check("add", np.maximum(a + b, 0), a, b, activation="relu")
    with pytest.raises(TypeError, match="no exact int32 result"):
        topi.add(np.int32([1]), np.int32([2]), activation="sigmoid")


@pytest.mark.parametrize("length", [5, 37, 50_003])
def test_out_may_overlap_an_operand(length):
    data = sample((length + 1,))
    expected = data[:-1] + data[1:]
    for out_at in (slice(None, -1), slice(1, None)):
        memory = data.copy()
        assert_same(topi.add(memory[:-1], memory[1:], out=memory[out_at]), expected)
    memory = data.copy()
    assert_same(topi.add(memory, memory, out=memory), 2 * data)


@pytest.mark.parametrize(
    ("shapes", "attrs", "message"),
    [
        (
            [(1, 2, 3, 4, 16), (24,)],
            {"layouts": ("NCHW16c", "C")},
            r"\(1, 2, 3, 4, 16\) in layout NCHW16c.*\(24,\) in layout C .*axis C has 32 against 24.*sizes=\{'C': 24\}",
        ),
        ([(1, 1, 3, 4, 16), (1, 2, 3, 4, 16)], {"layouts": "NCHW16c"}, "axis C has 16 against 32"),
        ([(2, 3), (4, 3)], {}, r"\(2, 3\) and \(4, 3\).*axis -2 has 2 against 4"),
        ([(2, 3), (3,)], {"layouts": ("NC", None)}, "only a scalar needs none"),
        ([(2, 3), (3, 4)], {"layouts": ("NC", "CW")}, "order them with out_layout"),
        ([(2, 3), (3,)], {"layouts": ("NC", "C"), "out_layout": "NW"}, "exactly the axes N, C"),
        ([(2, 3), (3,)], {"layouts": ("NC",)}, "one for each of the 2 operands"),
        ([(2, 3), (3,)], {"sizes": {"C": 3}}, "need layouts="),
    ],
)
def test_mistakes(shapes, attrs, message):
    with pytest.raises(topi.ShapeError if "against" in message else ValueError, match=f"^add: .*{message}"):
        topi.add(*map(np.ones, shapes), **attrs)


def test_unknown_extents():
    assert topi.infer_shape("add", (None, 1, 5, 7, 1), (1, 2, None, 7, 16), layouts=("NCHW1c", "NCHW16c")) == (
        None,
        2,
        5,
        7,
        16,
    )


def test_layout_operations():
    blocked = Layout("NCHW16c")
    assert Layout("HW").expand_primal(blocked) == "NCHW"
    assert Layout("C8c").expand_primal("NHWC") == "NHWC8c"
    assert blocked.expand_primal("C") == blocked
    assert blocked.adjust_factors("W", (16,)) == "NCHW1c"
    assert blocked.adjust_factors("NCHW16c", (1, 1, 3, 3, 16)) == blocked
    assert blocked.adjust_factors("NCHW16c", (1, 1, 3, 3, 16), {"C": 1}) == "NCHW1c"
    assert blocked.adjust_factors("NHWC", (1, 3, 3, None)) == blocked
    assert [blocked.is_isomorphic(other) for other in ("OIHW16i", "NHWC16h", "NCHW8c", "NHWC16c", "NCHW", "NC16c")] == [
        True
    ] * 2 + [False] * 4
    assert Layout("NW8w").transform_like("NC8c", "CN4n") == "WN4n"
    for before, after, message in [("NC8c", "NC", "differ in more than the names"), ("NC", "NW", "exactly the axes")]:
        with pytest.raises(topi.LayoutError, match=message):
            Layout("NW").transform_like(before, after)


@given(layouts("ABC"), layouts("ABC"), st.permutations("ABCXYZ"))
def test_a_renamed_layout_transforms_alike(before, after, letters):
    names = "".join(letters[:3])
    renaming = str.maketrans("ABCabc", names + names.lower())
    assert Layout(before.translate(renaming)).transform_like(before, after) == after.translate(renaming)
