"""The operators that copy a view, and those that take indices."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import topi
from tests.support.cases import assert_same
from tests.support.operators import check, examples, sample
from topi import testing

SHAPES = st.lists(st.sampled_from([1, 2, 5, 37]), min_size=1, max_size=3).map(tuple)


@examples(20)
@given(SHAPES, st.sampled_from(["float32", "float16", "int64", "uint8"]), st.data())
def test_indices(shape, dtype, draws):
    axis, rng = draws.draw(st.integers(-len(shape), len(shape) - 1)), np.random.default_rng(0)
    own = [draws.draw(st.integers(1, extent)) for extent in shape]
    own[axis] = draws.draw(st.sampled_from([0, 1, 50]))
    indices = rng.integers(-shape[axis], shape[axis], own).astype(draws.draw(st.sampled_from(["int8", "int64"])))
    data, updates = sample(shape, dtype), sample(own, dtype, seed=1)
    reduction = draws.draw(st.sampled_from([None, "add", "max", "min"]))
    check("take", testing.take(data, indices, axis), data, indices, axis)
    check("take", testing.take(data, indices), data, indices)
    check("gather", testing.gather(data, indices, axis), data, indices, axis)
    check("scatter", testing.scatter(data, indices, updates, axis, reduction), data, indices, updates, axis, reduction)


def test_threads_never_scatter_to_one_place_at_once():
    indices = np.random.default_rng(0).integers(0, 3, (3000, 70))
    out = topi.scatter(np.zeros((3, 70)), indices, np.ones(indices.shape), reduction="add")
    assert_same(out, np.stack([(indices == row).sum(axis=0) for row in range(3)]))
    assert topi.scatter([1, 2], [1, 1], [3, 5], reduction="multiply").tolist() == [1, 30]


@pytest.mark.parametrize("index", [np.int64(3), np.int64(-4), np.uint64(2**64 - 1)])
def test_an_index_out_of_range_is_refused_before_anything_is_written(index):
    data, indices, out = np.ones(3), np.array([0, index, 0], index.dtype), np.full(3, 7.0)
    for op, others in [("take", []), ("gather", []), ("scatter", [data])]:
        with pytest.raises(IndexError, match=f"{op}: the index {index} is out of range"):
            getattr(topi, op)(data, indices, *others, out=out)
        assert (out == 7).all()


def test_indices_that_do_not_fit():
    for call, message in [
        (lambda: topi.take([1, 2], [0.0]), "must be an integer"),
        (lambda: topi.take(np.ones((2, 0)), [0], 1), "has no element"),
        (lambda: topi.gather(np.ones((2, 3)), np.zeros((3, 3), int), 1), "no larger except on axis 1"),
        (lambda: topi.scatter([1, 2], [0], [0.5]), "may not hold"),
        (lambda: topi.scatter([1, 2], [0], [1, 2]), "must have the shape of indices"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@given(SHAPES, st.lists(st.integers(0, 3), max_size=4), st.sampled_from(["float32", "U2"]))
def test_tiles_and_flips(shape, reps, dtype):
    data = sample(shape).astype(dtype)[..., ::-1]
    assert_same(topi.tile(data, reps), np.tile(data, reps))
    assert_same(topi.flip(data), np.flip(data))


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_space_to_depth_undoes_depth_to_space(mode, layout):
    data = testing.layout_transform(sample((2, 45, 11, 23)), "NCHW", layout)
    spread = topi.depth_to_space(data, 3, mode, layout=layout)
    assert_same(spread, testing.depth_to_space(data, 3, mode, layout=layout))
    assert_same(topi.space_to_depth(spread, 3, mode, layout=layout), data)
    with pytest.raises(topi.ShapeError, match="blocks of 2 need a multiple of 4"):
        topi.depth_to_space(data, 2, layout=layout)


def test_crd_is_pixel_shuffle():
    assert topi.depth_to_space(np.arange(8).reshape(1, 8, 1, 1), 2, "CRD").ravel().tolist() == list(range(8))
    assert topi.depth_to_space(np.arange(8).reshape(1, 8, 1, 1), 2).ravel().tolist() == [0, 2, 4, 6, 1, 3, 5, 7]
