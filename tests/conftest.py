import os
import zlib
from collections import defaultdict

import pytest
from hypothesis import HealthCheck, settings

import topi

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="every target in full, and the slow tests")
    parser.addoption("--models", help="a folder of real NAME.onnx files, with inputs in NAME.npz, to test too")
    parser.addoption("--onnx-cases", type=int, help="how many random nodes of each kind to compare with ONNX Runtime")


def pytest_configure(config):
    if config.getoption("full"):
        settings.register_profile("full", settings.default, max_examples=200)
        settings.load_profile("full")


def pytest_generate_tests(metafunc):
    """`target` is the host's and generic, and `any_target` adds the oldest other one. With --full, both have all.

    Targets with vectors of one size differ only in their 8-bit kernels, so one of them serves all other tests.
    """
    available = [target.name for target in topi.Target.available()]
    if "target" in metafunc.fixturenames:
        chosen = [topi.Target().name, "generic"]
        if metafunc.config.getoption("full"):
            by_size = {topi.Target(name).vector_bytes: name for name in [*available[::-1], chosen[0]]}
            chosen += available if metafunc.definition.get_closest_marker("eight_bit") else by_size.values()
        metafunc.parametrize("target", list(dict.fromkeys(chosen)))
    if "any_target" in metafunc.fixturenames:
        chosen = available if metafunc.config.getoption("full") else [topi.Target().name, *available[-2:]]
        metafunc.parametrize("any_target", list(dict.fromkeys(chosen)))


def pytest_collection_modifyitems(config, items):
    """Keep the same scattered share of a `sampled` test's cases on every run, and at least one for each target."""
    if config.getoption("full"):
        return
    groups, dropped = defaultdict(list), set()
    for item in items:
        if marker := item.get_closest_marker("sampled"):
            target = item.callspec.params.get("target") or item.callspec.params.get("any_target")
            groups[item.function, target, marker.args[0]].append(item)
    for (*_, every), cases in groups.items():
        cases.sort(key=lambda item: zlib.crc32(item.name.encode()))
        dropped.update(case for index, case in enumerate(cases) if index % every)
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("full"):
        pytest.skip("needs --full")


@pytest.fixture(autouse=True, scope="session")
def _no_records(tmp_path_factory):
    os.environ["TOPI_RECORDS"] = str(tmp_path_factory.mktemp("records") / "none.json")


@pytest.fixture(autouse=True)
def _two_threads():
    topi.set_num_threads(2)


@pytest.fixture
def clean_environment():
    return {name: value for name, value in os.environ.items() if name not in ("TOPI_TARGET", "TOPI_NUM_THREADS")}
