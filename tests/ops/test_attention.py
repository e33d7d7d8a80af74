import tracemalloc

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import assert_same
from tests.support.operators import check, examples
from topi import testing


def normal(*shapes, dtype="float32"):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape).astype(dtype) for shape in shapes]


@examples(24)
@given(
    st.tuples(st.integers(1, 2), st.integers(1, 3), st.integers(1, 3)),
    st.tuples(*[st.sampled_from(sizes) for sizes in ([1, 2, 7, 50, 301], [1, 15, 33, 600], [1, 9, 40], [1, 21, 70])]),
    st.sampled_from([None, "bool", "float32"]),
    st.tuples(*[st.booleans()] * 5),
)
def test_any_shapes_and_masks(target, counts, sizes, mask_type, flags):
    (batch, key_heads, group), (queries, keys, depth, value_depth), (causal, *spans) = counts, sizes, flags
    scores = batch, key_heads * group, queries, keys
    mask_shape = [extent if full else 1 for extent, full in zip(scores, spans, strict=True)]
    by_key = batch, key_heads, keys
    *operands, mask = normal((*scores[:3], depth), (*by_key, depth), (*by_key, value_depth), mask_shape)
    mask = {None: None, "bool": mask > -0.3, "float32": np.where(mask > -0.3, mask, np.float32(-np.inf))}[mask_type]
    expected = testing.attention(*operands, mask, causal=causal)
    check("attention", expected, *operands, mask, causal=causal, dtype="float32", exact=False, target=target)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_other_types(dtype):
    operands = normal((2, 4, 19, 24), (2, 2, 270, 24), (2, 2, 270, 13), dtype=dtype)
    check("attention", testing.attention(*operands), *operands, dtype=dtype, exact=False)


def test_a_wholly_masked_query_gives_zero_and_masked_scores_do_not_count():
    query, key, value = normal((9, 8), (300, 8), (300, 5))
    mask = np.ones((9, 300), bool)
    mask[2], mask[4, :280], mask[:, 7] = False, False, False
    expected = testing.attention(query, key, value, mask)
    key[7] = np.nan
    out = topi.attention(query, key, value, mask)
    assert not out[2].any()
    np.testing.assert_allclose(out, expected, atol=2e-6)
    assert_same(topi.attention(query, key[:0], value[:0]), np.zeros((9, 5)))


def test_large_scores_and_nan():
    query, key, value = normal((9, 8), (600, 8), (600, 5))
    assert_same(topi.attention(query, key, value, scale=1e6), value[(query @ key.T).argmax(axis=1)])
    lowest = np.full((9, 600), np.finfo(np.float32).min)
    np.testing.assert_allclose(topi.attention(query, key, value, lowest), [value.mean(axis=0)] * 9, atol=1e-6)
    query[3, 1] = np.nan
    assert np.isnan(topi.attention(query, key, value)).any(axis=1).tolist() == [row == 3 for row in range(9)]


def test_threads_change_no_bit():
    operands = normal(*[(1, 3, 400, 16)] * 3)
    expected = topi.attention(*operands, causal=True)
    topi.set_num_threads(1)
    assert_same(topi.attention(*operands, causal=True), expected)


def test_memory_is_linear_in_the_length():
    query, key, value = operands = normal(*[(16_000, 8)] * 3)
    topi.attention(query[:99], key[:99], value[:99])
    tracemalloc.start()
    out = topi.attention(*operands)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes + (2 << 20)
    np.testing.assert_allclose(out[::999], testing.attention(query[::999], key, value), atol=1e-6)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(2, 4, 5, 8), (2, 3, 7, 8), (2, 3, 7, 8)], "3 heads of key .* must divide the 4"),
        ([(5, 8), (7, 9), (7, 8)], "query has 8 and key has 9"),
        ([(5, 8), (7, 8), (6, 8)], "key has 7 and value has 6"),
        ([(2, 5, 8), (7, 8), (7, 8)], "must each be"),
        ([(2, 1, 5, 8), (3, 1, 7, 8), (3, 1, 7, 8)], "do not broadcast"),
        ([(5, 8), (7, 8), (7, 8), (7, 5)], "must broadcast to the scores"),
        ([(5, 8), (7, 8), (7, 8), (2, 5, 7)], "must broadcast to the scores"),
    ],
)
def test_shapes_that_do_not_fit(shapes, message):
    with pytest.raises(topi.ShapeError, match=message):
        topi.attention(*normal(*shapes))


def test_an_integer_mask_could_mean_either_kind():
    with pytest.raises(TypeError, match="make it bool to choose keys"):
        topi.attention(*normal((5, 8), (7, 8), (7, 8)), np.ones((5, 7), int))
