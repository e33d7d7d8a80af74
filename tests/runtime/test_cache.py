"""The compile cache, in new processes."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cases import ROOT, run_python
from topi.host.cpu import architecture
from topi.runtime import cache, files

# Of the kernels that multiply and add, this one compiles soonest.
COMPUTE = """
import numpy as np, topi
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    result = topi.batch_norm(np.full((2, 1, 30), 6, "f4"), [9], [0], [0], [1], epsilon=0).max()
print(result, "compiled" if compiled.buffer else "cached")
"""


@pytest.fixture
def run(clean_environment, tmp_path):
    def run(code=COMPUTE, **variables):
        return run_python(code, clean_environment, **{"TOPI_CACHE_DIR": str(tmp_path / "cache"), **variables})

    return run


def test_filled_at_once_by_several_then_damaged(run, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        assert {done.stdout.split()[0] for done in pool.map(run, [COMPUTE] * 2)} == {"54.0"}
    assert run().stdout == "54.0 cached\n"
    entries = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert {path.suffix for path in entries} == {".bin"}
    for path in entries:
        path.write_bytes(path.read_bytes()[:-100])
    assert run().stdout == "54.0 compiled\n"
    assert run().stdout == "54.0 cached\n"


@pytest.mark.slow
def test_a_change_to_a_primitive_is_noticed(run, tmp_path):
    shutil.copytree(ROOT / "topi", tmp_path / "copy" / "topi")
    code = f"import sys; sys.path.insert(0, {str(tmp_path / 'copy')!r})" + COMPUTE
    assert run(code).stdout == "54.0 compiled\n"
    values = tmp_path / "copy" / "topi" / "simd" / "values.py"
    values.write_text(values.read_text().replace('"fmuladd", a, b, addend', '"fmuladd", a, b + b, addend'))
    assert run(code).stdout == "108.0 compiled\n"


def test_another_cpu_has_its_own_entries_and_targets(run):
    run()
    code = COMPUTE + "print(topi.Target())"
    plainest = "arm-neon" if architecture() == "aarch64" else "generic"
    assert run(code, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="").stdout == f"54.0 compiled\n{plainest}\n"


def test_an_unwritable_directory_warns_once(run, tmp_path):
    (tmp_path / "file").touch()
    done = run(TOPI_CACHE_DIR=str(tmp_path / "file" / "cache"), PYTHONWARNINGS="always")
    assert done.stdout == "54.0 compiled\n"
    assert done.stderr.count("cannot cache compiled kernels") == 1


def test_a_new_shape_compiles_nothing(run):
    code = """
import numpy as np, topi
from numba.core import event
def convolve(size, channels):
    data, weight = np.ones((1, size, size + 1, channels), "f4"), np.ones((3, 3, channels, 64), "f4")
    return topi.conv2d(data, weight, data_layout="NHWC", activation="relu", precision="high").max()
with event.install_recorder("numba:compile") as compiled:
    assert [convolve(5, 6), convolve(60, 64)] == [54, 576] and compiled.buffer
with event.install_recorder("numba:compile") as compiled:
    assert [convolve(size, channels) for size, channels in [(9, 70), (33, 17), (100, 8)]] == [630, 153, 72]
assert not compiled.buffer
"""
    run(code)


def test_importing_compiles_nothing_and_skips_numba(run, tmp_path):
    run("import sys, topi; assert 'numba' not in sys.modules; from topi import *")
    assert not (tmp_path / "cache").exists()


def test_an_entry_that_is_empty_or_another_kernels(run, tmp_path):
    run(TOPI_NUM_THREADS="1")
    first, *others = sorted((tmp_path / "cache").rglob("*.bin"))
    assert others
    for path in others:
        path.write_bytes(first.read_bytes())
    first.write_bytes(b"")
    assert run().stdout == "54.0 compiled\n"


@pytest.mark.parametrize("package", ["numba", "numpy", "llvmlite"])
@pytest.mark.slow
def test_an_upgraded_dependency_does_not_use_the_old_entries(run, package):
    run()
    assert run(f"import numba, {package}; {package}.__version__ += '.post1'" + COMPUTE).stdout == "54.0 compiled\n"
    assert run().stdout == "54.0 cached\n"


def test_entries_have_names_that_windows_and_macos_can_tell_apart():
    variants = ["tile_A", "tile_a", 'tile_<f4:"?*|/>', "x" * 300, "x" * 301]
    names = [cache.FunctionFile(variant).path().relative_to(cache.build_folder()).as_posix() for variant in variants]
    assert len({name.lower() for name in names}) == len(variants)
    assert all(re.fullmatch(r"[\w-]{1,48}\.bin", name) for name in names)


def test_replacing_a_file_that_windows_holds_open_for_a_reader(monkeypatch, tmp_path):
    refusals, replace = [], os.replace

    def replace_unless_open(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(files, "_RETRIES", 2)
    monkeypatch.setattr(os, "replace", replace_unless_open)
    refusals += [PermissionError("in use")] * 2
    files.write_atomically(tmp_path / "entry", b"first")
    refusals += [PermissionError("in use")] * 3
    with pytest.raises(PermissionError, match="in use"):
        files.write_atomically(tmp_path / "entry", b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]


@pytest.mark.slow
def test_a_read_only_install_and_image(run, tmp_path):
    """Root may write anywhere, so an audit hook refuses what the permissions would."""
    shutil.copytree(ROOT / "topi", tmp_path / "site" / "topi")
    refusing = """
import os, sys
sys.path.insert(0, os.environ["SITE"])
def refuse(event, arguments):
    writes = event in ("os.mkdir", "os.rename") or event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes and str(arguments[0]).startswith(os.environ["READ_ONLY"]):
        raise PermissionError(13, "Read-only file system", arguments[0])
sys.addaudithook(refuse)
"""
    site, before = str(tmp_path / "site"), sorted((tmp_path / "site").rglob("*"))
    assert "cannot cache" in run(refusing + COMPUTE, SITE=site, READ_ONLY=str(tmp_path)).stderr
    for read_only, expected in [(site, "54.0 compiled\n"), (str(tmp_path), "54.0 cached\n")]:
        done = run(refusing + COMPUTE, SITE=site, READ_ONLY=read_only)
        assert (done.stdout, done.stderr) == (expected, "")
    assert sorted((tmp_path / "site").rglob("*")) == before


@pytest.mark.parametrize("moment", ["numba:compile", "numba:llvm_lock", "import"])
@pytest.mark.sampled(3)
def test_ctrl_c_during_a_compile(run, moment):
    """The first call ends in KeyboardInterrupt. The next is right, and so is what they leave on disk."""
    code = f"""
import signal, sys, numpy as np, pytest, topi
signal.signal(signal.SIGINT, signal.default_int_handler)
sent = []
def interrupt(*_):
    if not sent:
        sent.append(True)
        signal.raise_signal(signal.SIGINT)
if {moment!r} == "import":
    sys.addaudithook(lambda event, names: event == "import" and names[0] == "numba.core.cpu" and interrupt())
else:
    from numba.core import event
    topi.relu, topi.Target()
    event.register({moment!r}, type("Interrupting", (event.Listener,), dict(on_start=interrupt, on_end=interrupt))())
with pytest.raises(KeyboardInterrupt):
    topi.relu(np.ones(30, "f4"))
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
"""
    assert run(code + COMPUTE).stdout.startswith("54.0 ")
    assert run().stdout == "54.0 cached\n"
