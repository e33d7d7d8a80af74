"""How much memory is asked for, and for how long it is kept."""

import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import topi
from tests.support.cases import Case, assert_same, integers, run_python
from topi import graph
from topi.host import capacity

DATA, WEIGHT, MOST = np.ones((1, 3, 5, 7), np.float32), np.ones((3, 3, 3, 2), np.float32), 2**31 - 1
X = graph.var("x", DATA.shape)
SCALES = {"input_scale": 1, "kernel_scale": 1, "output_scale": 2}


def vast(*shape, dtype=np.float32):
    return np.broadcast_to(dtype(1), shape)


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
    assert 0 < peak <= (4 << 20) + topi.get_num_threads() * (2 << 20)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("conv2d", lambda: topi.conv2d(DATA, WEIGHT, padding=MOST)),
        ("conv2d", lambda: topi.conv2d(vast(1, 3, 10**8, 10**8), WEIGHT, strides=10**8)),
        ("conv2d", lambda: topi.tune("conv2d", DATA, WEIGHT, padding=10**8)),
        ("conv2d_transpose", lambda: topi.conv2d_transpose(vast(1, 3, 9000, 9000), WEIGHT, strides=9000)),
        ("conv2d_transpose", lambda: topi.prepare("conv2d_transpose", WEIGHT, strides=MOST)(DATA)),
        ("conv2d_transpose_nchw", lambda: topi.nn.conv2d_transpose_nchw(DATA, WEIGHT, MOST, 0)),
        ("dense", lambda: topi.dense(vast(10**10, 10**5, dtype=np.int64), np.ones((1, 10**5), np.int64))),
        ("add", lambda: topi.add(vast(10**8, 1), vast(10**8))),
        ("sum", lambda: topi.sum(vast(10**8, 10**8))),
        ("pad", lambda: topi.pad(DATA, MOST)),
        ("resize2d", lambda: topi.resize2d(DATA, MOST, method="nearest")),
        ("max_pool2d", lambda: topi.max_pool2d(DATA, 2, strides=1, padding=10**8)),
        ("layout_transform", lambda: topi.layout_transform(DATA, "NCHW", f"NCHW{MOST}c{MOST}w")),
        ("build", lambda: graph.build(graph.resize2d(X, MOST))),
        ("build", lambda: graph.build(graph.conv2d_transpose(X, WEIGHT, strides=MOST))),
        ("build", lambda: graph.build(graph.pad(DATA, 10**4))),
    ],
)
def test_an_impossible_request_fails_before_any_planning(name, call):
    tracemalloc.start()
    with pytest.raises(MemoryError, match=rf"^{name}: .* of shape .* needs .* GiB, and this process can have at most"):
        call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64 << 20  # room for Numba's import


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups")
def test_a_containers_limit_counts_but_not_against_out(monkeypatch, tmp_path):
    (tmp_path / "limit").write_text(f"{20 << 20}\n")
    (tmp_path / "none").write_text("max\n")
    (tmp_path / "info").write_text("MemTotal: 99999999 kB\nSwapTotal: 1024 kB\n")
    monkeypatch.setattr(capacity, "_CONTAINER_LIMITS", [tmp_path / name for name in ("limit", "none", "absent")])
    monkeypatch.setattr(capacity, "_MEMORY_INFO", tmp_path / "info")
    monkeypatch.setattr(capacity, "memory_limit", capacity.memory_limit.__wrapped__)
    assert capacity.memory_limit() == 21 << 20
    out = np.memmap(tmp_path / "out", np.float32, "w+", shape=(1, 3, 1603, 1606))
    for _ in range(2):
        with pytest.raises(MemoryError, match=r"needs 0.02877 GiB, and this process can have at most 0.02051 GiB"):
            topi.conv2d(DATA, WEIGHT, padding=800)
        assert topi.conv2d(DATA, WEIGHT, padding=800, out=out).max() == 18


@pytest.mark.parametrize(("layout", "dtype"), [("NCHW", "float32"), ("NHWC", "float32"), ("NCHW8c", "int8")])
def test_a_stride_far_wider_than_the_kernel(target, layout, dtype):
    attrs = {"strides": (40, 23), "padding": (1, 0, 0, 2), "output_padding": (9, 1), "data_layout": layout}
    Case(2, 5, 7, (3, 4), (3, 2), dtype, transposed=True, residual=True, attrs=attrs).check(target=target)


def test_planning_does_not_grow_with_a_stride():
    data, weight = integers((1, 2, 3)), integers((2, 1, 4))
    expected = topi.testing.conv_transpose(data, weight, strides=10**6)
    assert_same(topi.conv1d_transpose(data, weight, strides=10**6), expected)
    assert len(topi.explain("conv2d_transpose", DATA, WEIGHT, strides=MOST).workload.windows[2].spans()) < 20


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_offsets_past_two_to_the_31(layout):
    side = 47_000  # untouched pages of zeros take no memory
    data = np.zeros((1, 1, side, side) if layout == "NCHW" else (1, side, side, 1), np.float32)
    data.flat[-1] = 5
    attrs = {"data_layout": layout, "kernel_layout": "OIHW", "out_layout": "NHWC", "strides": side - 2}
    out = topi.conv2d(data, np.ones((1 if layout == "NCHW" else 16, 1, 2, 2), np.float32), **attrs)
    assert out[0, :, :, 0].tolist() == [[0, 0], [0, 5]]


@pytest.mark.slow
def test_arrays_past_two_gibibytes_in_and_out():
    """Each call must give, at the far end, what it gives on that corner alone."""
    rows, columns, channels = 5800, 5810, 16
    nhwc, filters = {"data_layout": "NHWC", "padding": 1}, integers((3, 3, channels, channels))
    calls = {
        "float32": [
            lambda x: topi.conv2d(x, filters, **nhwc, precision="high"),
            lambda x: topi.conv2d(x, filters[:, :, :1], **nhwc, groups=channels),
            lambda x: topi.conv2d(x, filters, **nhwc, implementation="conv2d_winograd_f2.generic"),
            lambda x: topi.conv2d(x, filters[..., :2], **nhwc, implementation="conv2d_few_channels.generic"),
            lambda x: topi.dense(x.reshape(-1, channels), filters[0, 0]).reshape(x.shape),
            lambda x: topi.max_pool2d(x, 3, strides=1, padding=1, layout="NHWC"),
            lambda x: topi.resize2d(x, x.shape[1:3], layout="NHWC"),
            lambda x: topi.softmax(x),
            lambda x: topi.layout_transform(x, "NHWC", "NCHW").transpose(0, 2, 3, 1),
        ],
        "uint8": [  # these have over 2**31 elements
            lambda x: topi.add(x, np.uint8(1)),
            lambda x: topi.max(x, 3, keepdims=True),
            lambda x: topi.pad(x, {2: (1, 0)}),
            lambda x: topi.max_pool2d(x, 3, strides=1, padding=1, layout="NHWC"),
            lambda x: topi.qnn.conv2d(
                x, integers((1, 1, 64, 64), "int8"), data_layout="NHWC", **SCALES, out_dtype="int8"
            ),
        ],
    }
    for dtype, functions in calls.items():
        data = np.zeros((1, rows, columns, 4 * channels // np.dtype(dtype).itemsize), dtype)
        corner = data[:, -12:, -18:]
        corner[...] = integers(corner.shape, dtype)
        assert data.nbytes > 2**31
        for call in functions:
            assert_same(call(data)[:, -9:, -15:].copy(), call(corner)[:, -9:, -15:])


CHANGING_SHAPES = """
import gc, random, resource, sys, numpy as np, topi
from topi import graph
rng, pool = random.Random(0), np.ones(1 << 20, "f4")
weight, x = np.ones((3, 2, 8, 16), "f4"), graph.var("x", (None, None, None, 8))
layer = topi.prepare("conv2d", weight, data_layout="NHWC")
model = graph.build(graph.mean(graph.conv2d(x, weight, data_layout="NHWC") + 1, (1, 2)))
calls = [
    layer,
    lambda data: topi.conv2d(data, weight, data_layout="NHWC", activation=("clip", 0, rng.random())),
    lambda data: topi.nn.conv2d_nhwc(data, weight, 1, 0, 1),
    lambda data: model(x=data),
    lambda data: topi.dense(data.reshape(-1, 8), weight[0, 0].T),
    lambda data: topi.max_pool2d(data, 2, strides=2, layout="NHWC"),
    lambda data: topi.qnn.quantize(data, 1 + rng.random()),
    lambda data: topi.layout_transform(data[:, ::-1], "NHWC", f"NCHW{rng.randint(1, 8)}w"),
    lambda data: topi.add(data, data),
    lambda data: topi.Layout("NHWC").map_shape(data.shape, f"NCHW{rng.randrange(1, 10**6)}c"),
]
def held(count):
    for _ in range(count):
        shape = rng.randint(1, 3), rng.randint(8, 60), rng.randint(16, 60), 8
        rng.choice(calls)(pool[: np.prod(shape)].reshape(shape))
    gc.collect()
    return sys.getallocatedblocks(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
print(*held(15_000), *held(25_000))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes there")
def test_memory_stays_flat_over_40_000_calls(clean_environment):
    blocks, megabytes, later_blocks, later_megabytes = map(
        int, run_python(CHANGING_SHAPES, clean_environment).stdout.split()
    )
    # The caches drop half their entries at a time, so the count swings. One block a call would be 25,000.
    assert later_blocks - blocks < 20_000
    assert later_megabytes - megabytes < 25
