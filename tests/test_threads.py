import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import topi
from tests.cases import assert_same, run_python

SET_UP = """
import os, threading, numpy as np, topi
data = np.ones((1, 32, 40, 44), "f4")
op = topi.prepare("conv2d", np.ones((48, 32, 3, 3), "f4"), precision="high")
def right(): return bool((op(data) == 288).all())
def workers(): return [thread.name for thread in threading.enumerate()].count("topi")
"""
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def random_layer(layout, kernel):
    rng = np.random.default_rng(0)
    data = topi.layout_transform(rng.standard_normal((2, 80, 29, 35), np.float32), "NCHW", layout)
    weight = rng.standard_normal((70, 80, kernel, kernel), np.float32)
    return data, lambda: topi.prepare("conv2d", weight, data_layout=layout, kernel_layout="OIHW", padding="SAME")


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NCHW16c"])
@pytest.mark.parametrize("kernel", [1, 3])
def test_the_thread_count_never_changes_a_bit(layout, kernel):
    data, prepare = random_layer(layout, kernel)
    results = set()
    for threads in (1, 2, 5):
        topi.set_num_threads(threads)
        results.add(prepare()(data).tobytes())
    assert len(results) == 1


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_concurrent_callers_share_an_operator(layout):
    data, prepare = random_layer(layout, 3)
    inputs = [data * scale for scale in range(8)]
    expected, op = list(map(prepare(), inputs)), prepare()
    with ThreadPoolExecutor(8) as callers:
        for index, out in enumerate(callers.map(op, inputs * 20)):
            assert_same(out, expected[index % 8])


@pytest.mark.parametrize("count", [0, -1, 1.5, "2", None, 10**6])
def test_bad_thread_counts(count):
    with pytest.raises(ValueError, match="set_num_threads: the thread count must be"):
        topi.set_num_threads(count)
    assert topi.get_num_threads() == 2


@pytest.mark.parametrize(
    ("variables", "expected"),
    [({"TOPI_NUM_THREADS": "3", "NUMBA_NUM_THREADS": "1"}, "3 2"), ({"NUMBA_NUM_THREADS": "1"}, "1 0")],
)
def test_the_default_count(clean_environment, variables, expected):
    done = run_python(
        SET_UP + "assert right(); print(topi.get_num_threads(), workers())", clean_environment, **variables
    )
    assert done.stdout.strip() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")
def test_the_default_respects_affinity(clean_environment):
    code = "import os, topi; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(topi.get_num_threads())"
    assert run_python(code, clean_environment).stdout.strip() == "1"


def test_a_malformed_count_in_the_environment(clean_environment):
    code = "import pytest, topi; pytest.raises(ValueError, topi.get_num_threads).match('TOPI_NUM_THREADS must be')"
    run_python(code, clean_environment, TOPI_NUM_THREADS="many")


def test_idle_workers_go_to_sleep(clean_environment):
    code = "import time; assert right(); time.sleep(0.2); used = time.process_time(); time.sleep(0.3)\n"
    run_python(
        SET_UP + code + "assert time.process_time() - used < 0.1 and right()", clean_environment, TOPI_NUM_THREADS="2"
    )


@needs_fork
@pytest.mark.parametrize("layer", ["default", "workqueue"])
def test_fork_after_our_threads_and_the_users(clean_environment, layer):
    code = """
import numba
@numba.njit(parallel=True)
def total(x): return x.sum()
assert total(np.ones(9)) == 9 and right()
busy = threading.Thread(target=lambda: [right() for _ in range(300)])
busy.start()
for _ in range(5):
    if os.fork() == 0:
        os._exit(0 if right() and workers() == 1 else 1)
    assert os.wait()[1] == 0
busy.join()
"""
    run_python(SET_UP + code, clean_environment, TOPI_NUM_THREADS="2", NUMBA_THREADING_LAYER=layer)


@needs_fork
def test_fork_while_another_thread_compiles(clean_environment, tmp_path):
    code = """
import time
threading.Thread(target=right).start()
time.sleep(0.5)
if os.fork() == 0:
    os._exit(0 if right() else 1)
assert os.wait()[1] == 0
"""
    run_python(SET_UP + code, clean_environment, TOPI_CACHE_DIR=str(tmp_path))
