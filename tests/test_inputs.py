"""Every form that an array may come in, and no byte touched outside it."""

import ctypes
import mmap
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import topi
from tests.cases import Case, assert_same, integers


class OnlyArray:
    def __init__(self, array):
        self._array = array

    def __array__(self, dtype=None, copy=None):
        return self._array


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def unaligned(array):
    copy = np.ndarray(array.shape, array.dtype, np.empty(array.nbytes + 1, np.uint8), 1)
    copy[...] = array
    return copy


def read_only(array):
    return np.broadcast_to(array, array.shape)


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def reversed_twice(array):
    return np.flip(np.flip(array).copy())


def big_endian(array):
    return array.astype(array.dtype.newbyteorder(">"))


FORMS = [
    unaligned,
    read_only,
    strided,
    reversed_twice,
    big_endian,
    np.asfortranarray,
    np.ndarray.tolist,
    OnlyArray,
    OnlyDLPack,
]


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("form", FORMS)
def test_array_forms(layout, form):
    case = Case(inputs=37, size=(14, 17), residual=True, attrs={"data_layout": layout})
    operands, attrs = case.arguments()
    data, weight, bias, residual = map(form, (*operands, attrs.pop("residual")))
    for out in (
        topi.conv2d(data, weight, bias, residual=residual, **attrs),
        topi.prepare("conv2d", weight, bias, **attrs)(data, residual=residual),
    ):
        assert (type(out), out.flags.c_contiguous, out.dtype.isnative) == (np.ndarray, True, True)
        assert_same(out, case.expected())


def test_memory_mapped_input_and_output(tmp_path):
    case = Case()
    (data, weight, bias), attrs = case.arguments()
    np.save(tmp_path / "data.npy", data)
    out = np.memmap(tmp_path / "out", np.float32, "w+", shape=case.expected().shape)
    assert topi.conv2d(np.load(tmp_path / "data.npy", "r"), weight, bias, out=out, **attrs) is out
    assert_same(out, case.expected())


@pytest.mark.parametrize("form", [unaligned, strided, reversed_twice, np.asfortranarray])
def test_out_forms(form):
    case = Case()
    operands, attrs = case.arguments()
    out = form(np.zeros(case.expected().shape, np.float32))
    assert topi.conv2d(*operands, out=out, **attrs) is out
    assert_same(out, case.expected())


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("shared", ["data", "weight", "residual"])
def test_out_may_be_an_input(layout, shared):
    arrays = {name: integers((20, 20, 20, 20), seed=seed) for seed, name in enumerate(["data", "weight", "residual"])}
    attrs = {"padding": "SAME", "data_layout": layout}
    if shared != "weight":
        arrays["weight"] = arrays["weight"][:3, :2] if layout == "NHWC" else arrays["weight"][..., :3, :2]
    expected = topi.testing.conv(**arrays, **attrs)
    assert_same(topi.conv2d(**arrays, **attrs, out=arrays[shared]), expected)


def fenced(array, at_end):
    """A copy that touches an unreadable page at one end."""
    page = mmap.PAGESIZE
    room = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    for fence in (0, page + room):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + fence), ctypes.c_size_t(page), 0) == 0
    copy = np.ndarray(array.shape, array.dtype, memory, page + (room - array.nbytes) * at_end)
    copy[...] = array
    return copy


FENCED_CASES = [
    {"inputs": 3, "outputs": 1, "attrs": {"padding": 2, "strides": 2}},
    {"inputs": 23, "size": (17, 19), "attrs": {"padding": 1}},
    {"inputs": 23, "size": (17, 19), "kernel": (1, 1), "attrs": {}},
    {"inputs": 16, "outputs": 32, "size": (17, 19), "kernel": (1, 1), "attrs": {"strides": 2}},
    {"inputs": 21, "outputs": 21, "size": (17, 19), "attrs": {"padding": 2, "groups": 21}},
    {"inputs": 21, "outputs": 42, "size": (7, 5), "attrs": {"padding": 1, "groups": 21, "strides": 2}},
    {"inputs": 20, "outputs": 20, "attrs": {"groups": 5}},
    {"inputs": 24, "outputs": 24, "attrs": {"groups": 3, "strides": 2}, "transposed": True},
    {"inputs": 9, "outputs": 9, "attrs": {"groups": 9}, "transposed": True},
]


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW8c"])
@pytest.mark.parametrize("sizes", FENCED_CASES)
def test_no_byte_outside_an_array_is_touched(target, at_end, layout, sizes):
    case = Case(**{**sizes, "attrs": {**sizes["attrs"], "data_layout": layout}}, residual=True)
    operands, attrs = case.arguments()
    operands = [fenced(array, at_end) for array in operands]
    attrs |= {"residual": fenced(attrs["residual"], at_end), "target": target}
    for row in topi.explain(case.op, *operands, **attrs):
        if row.applies:
            out = fenced(np.full(attrs["residual"].shape, np.nan, np.float32), at_end)
            assert_same(getattr(topi, case.op)(*operands, **attrs, implementation=row.name, out=out), case.expected())


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW16c", "HWCN", "NCHW4w"])
@pytest.mark.parametrize("out_dtype", [None, "float16"])
def test_scratch_is_bounded_whatever_the_batch(layout, out_dtype):
    case = Case(12, 32, 48, (60, 72), (3, 3), attrs={"data_layout": layout, "padding": 1})
    (data, weight, bias), attrs = case.arguments()
    op = topi.prepare("conv2d", weight, bias, **attrs, out_dtype=out_dtype)
    out = op(data)
    tracemalloc.start()
    with ThreadPoolExecutor(1) as fresh_thread:  # it has no scratch yet
        fresh_thread.submit(op, data, out=out).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < peak <= 4 * (32 * 62 * 74 + 48 * 60 * 72) + topi.get_num_threads() * (2 << 20)


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_offsets_past_two_to_the_31(layout):
    side = 47_000  # untouched pages of zeros take no memory
    data = np.zeros((1, 1, side, side) if layout == "NCHW" else (1, side, side, 1), np.float32)
    data.flat[-1] = 5
    attrs = {"data_layout": layout, "kernel_layout": "OIHW", "out_layout": "NHWC", "strides": side - 2}
    out = topi.conv2d(data, np.ones((1 if layout == "NCHW" else 16, 1, 2, 2), np.float32), **attrs)
    assert out[0, :, :, 0].tolist() == [[0, 0], [0, 5]]
