import dataclasses

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import applicable, assert_same, full_range, integers
from tests.support.operators import check, examples, sample
from topi.strategy.binding import Bound
from topi.strategy.selection import select


def check_product(batches, rows, columns, depth, flags, dtypes=("float32", "float32"), result="float32", **options):
    a = integers((*batches[0], *(rows, depth)[:: -1 if flags[0] else 1]), dtypes[0])
    b = integers((*batches[1], *(depth, columns)[:: -1 if flags[1] else 1]), dtypes[1], seed=1)
    attrs = {"transpose_a": flags[0], "transpose_b": flags[1]}
    return check("batch_matmul", topi.testing.batch_matmul(a, b, **attrs), a, b, **attrs, dtype=result, **options)


BATCHES = [((3,), (3,)), ((1,), (2,)), ((2,), (1,)), ((), ()), ((2, 1), (3,)), ((2, 3), ())]


@examples(14)
@given(
    st.sampled_from(BATCHES),
    st.integers(1, 20),
    st.integers(1, 70),
    st.integers(0, 40),
    st.tuples(st.booleans(), st.booleans()),
)
def test_small(target, batches, rows, columns, depth, flags):
    check_product(batches, rows, columns, depth, flags, target=target)


@pytest.mark.parametrize("flags", [(False, True), (False, False), (True, False), (True, True)])
@pytest.mark.parametrize("sizes", [(1, 531, 1301), (67, 301, 1301), (403, 35, 130), (7, 9, 20_011)])
@pytest.mark.sampled(3)
def test_several_blocks_and_patches(target, sizes, flags):
    check_product(((1,), (1,)), *sizes, flags, target=target)


@pytest.mark.parametrize(
    ("dtypes", "result"),
    [
        (("float64", "float64"), "float64"),
        (("float16", "float16"), "float16"),
        (("int16", "float32"), "float32"),
        (("uint8", "int8"), "int32"),
        (("bool", "int32"), "int64"),
    ],
)
@pytest.mark.parametrize("transpose_b", [False, True])
def test_types(dtypes, result, transpose_b):
    check_product(((2,), (2,)), 13, 37, 29, (False, transpose_b), dtypes, result)


def test_bytes_do_not_saturate_and_sums_do_not_wrap():
    a, b = full_range((2, 9, 300), "uint8"), full_range((2, 21, 300), "int8")
    check("batch_matmul", topi.testing.batch_matmul(a, b), a, b, dtype="int32")
    large = np.full((1, 1, 40_000), 255, np.uint8)
    with pytest.raises(ValueError, match=r"^batch_matmul: a sum could reach 2601000000.*out_dtype='int64'"):
        topi.batch_matmul(large, large)
    assert topi.batch_matmul(large, large, out_dtype="int64").item() == 2601000000
    assert topi.batch_matmul(large, large // 255).item() == 10200000


def test_infinity_reaches_only_its_own_row(target):
    a, b = np.ones((1, 7, 21), np.float32), np.ones((1, 19, 21), np.float32)
    a[0, 3, 14] = np.inf
    check("batch_matmul", topi.testing.batch_matmul(a, b), a, b, dtype="float32", target=target)


@pytest.mark.parametrize("layouts", [("NC", "OI", "NC"), ("NC", "IO", "NC"), ("CN", "OI", "NC"), ("NC", "OI", "CN")])
@pytest.mark.parametrize("batch", [1, 5, 67])
@pytest.mark.sampled(3)
def test_every_dense_implementation(target, layouts, batch):
    data, weight, bias, residual = map(integers, [(batch, 700), (301, 700), (301,), (batch, 301)])
    arrays = [data, weight, residual, np.maximum(data @ weight.T + bias + residual, 0)]
    data, weight, residual, expected = (
        x if name in ("NC", "OI") else x.T for x, name in zip(arrays, (*layouts, layouts[2]), strict=True)
    )
    attrs = dict(
        zip(["data_layout", "kernel_layout", "out_layout"], layouts, strict=True), activation="relu", target=target
    )
    names = applicable(topi.explain("dense", data, weight, **attrs))
    assert len(names) >= 2
    for name in names:
        assert_same(topi.dense(data, weight, bias, residual=residual, **attrs, implementation=name), expected)
        rows = topi.explain("dense", data, weight, **attrs, implementation=name)
        if isinstance(rows.schedule, (topi.schedules.MatrixDots, topi.schedules.MatrixPanels)) and batch > 1:
            swapped = dataclasses.replace(rows.schedule, swap=not rows.schedule.swap)
            other_way = Bound(rows.workload, select(rows.workload)._replace(schedule=swapped))
            assert_same(other_way.run([data, weight, bias, residual]), expected)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(2, 3, 4), (2, 4, 5)], "sum over 4 against 5; they would fit with transpose_b=False"),
        ([(2, 3, 4), (3, 5, 4)], "do not broadcast: axis -3 has 2 against 3"),
        ([(4,), (5, 4)], "must be matrices"),
    ],
)
def test_mistakes(shapes, message):
    with pytest.raises(topi.ShapeError, match=f"^batch_matmul: .*{message}"):
        topi.batch_matmul(*map(np.ones, shapes))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((7,), (7,)),
        ((7,), (2, 7, 5)),
        ((3, 1, 5, 7), (7,)),
        ((3, 1, 5, 7), (2, 7, 19)),
        ((2, 0, 7), (7, 3)),
        ((3, 0), (0, 2)),
    ],
)
def test_matmul_follows_numpy(a, b, target):
    a, b = sample(a), sample(b)
    check("matmul", np.asarray(a @ b), a, b, target=target)


def test_matmul_with_a_prepared_matrix():
    a, b = sample((2, 5, 7)), sample((7, 19))
    np.testing.assert_array_equal(topi.prepare("matmul", b)(a), a @ b)
    with pytest.raises(topi.ShapeError, match="only one matrix can be prepared"):
        topi.prepare("matmul", a)
    with pytest.raises(topi.ShapeError, match=r"a \(7, 19\) and b \(7,\) would sum over 19 against 7"):
        topi.matmul(b, b[:, 0])


def test_an_empty_batch_that_shares_one_matrix():
    assert topi.matmul(np.ones((0, 4, 5), np.float32), np.ones((5, 3), np.float32)).shape == (0, 4, 3)
