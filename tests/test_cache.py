"""The compile cache, in new processes."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cases import ROOT, run_python

CONVOLVE = """
import numpy as np, topi
from numba.core import event
def convolve(size, channels):
    data, weight = np.ones((1, size, size + 1, channels), "f4"), np.ones((3, 3, channels, 64), "f4")
    return topi.conv2d(data, weight, data_layout="NHWC", activation="relu", precision="high").max()
with event.install_recorder("numba:compile") as compiled:
    result = convolve(5, 6)
print(result, "compiled" if compiled.buffer else "cached")
"""


@pytest.fixture
def run(clean_environment, tmp_path):
    def run(code=CONVOLVE, **variables):
        return run_python(code, clean_environment, **{"TOPI_CACHE_DIR": str(tmp_path / "cache"), **variables})

    return run


def test_filled_at_once_by_several_then_damaged(run, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        assert {done.stdout.split()[0] for done in pool.map(run, [CONVOLVE] * 3)} == {"54.0"}
    assert run().stdout == "54.0 cached\n"
    files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".bin"}
    for path in files:
        path.write_bytes(path.read_bytes()[:-100])
    assert run().stdout == "54.0 compiled\n"
    assert run().stdout == "54.0 cached\n"


def test_a_change_to_a_primitive_is_noticed(run, tmp_path):
    shutil.copytree(ROOT / "topi", tmp_path / "copy" / "topi")
    code = f"import sys; sys.path.insert(0, {str(tmp_path / 'copy')!r})" + CONVOLVE
    assert run(code).stdout == "54.0 compiled\n"
    emit = tmp_path / "copy" / "topi" / "simd" / "emit.py"
    emit.write_text(emit.read_text().replace("[a, b, addend]", "[a, builder.fadd(b, b), addend]"))
    assert run(code).stdout == "108.0 compiled\n"


def test_another_cpu_has_its_own_entries_and_targets(run):
    run()
    code = CONVOLVE + "print(topi.Target().name.startswith('x86'))"
    assert run(code, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="").stdout == "54.0 compiled\nFalse\n"


def test_an_unwritable_directory_warns_once(run, tmp_path):
    (tmp_path / "file").touch()
    done = run(TOPI_CACHE_DIR=str(tmp_path / "file" / "cache"), PYTHONWARNINGS="always")
    assert done.stdout == "54.0 compiled\n"
    assert done.stderr.count("cannot cache compiled kernels") == 1


def test_a_new_shape_compiles_nothing(run):
    code = """
convolve(60, 64)
with event.install_recorder("numba:compile") as compiled:
    assert [convolve(size, channels) for size, channels in [(9, 70), (33, 17), (100, 8)]] == [630, 153, 72]
assert not compiled.buffer
"""
    run(CONVOLVE + code)


def test_importing_compiles_nothing_and_skips_numba(run, tmp_path):
    run("import sys, topi; assert 'numba' not in sys.modules; from topi import *")
    assert not (tmp_path / "cache").exists()
