"""The benchmarks' options, and their closing report."""

import os
from pathlib import Path

import pytest

from bench import report
from bench.operations import OPERATIONS
from topi.benchmark.layer_files import read_layers

MODES = ("nhwc", "nchwc", "nchw", "oneshot", "int8", "int8-uniform")
LAYERS = read_layers(Path(__file__).with_name("workloads.csv"))
RESULTS = pytest.StashKey[list[report.Result]]()
CHOSEN_LAYERS = pytest.StashKey[list]()
NOTES = pytest.StashKey[list[str]]()
SUITES = [*dict.fromkeys(layer.suite for layer in [*LAYERS, *OPERATIONS]), "networks", "overhead"]


def pytest_addoption(parser):
    add = parser.getgroup("topi benchmarks").addoption
    add(
        "--suite",
        action="append",
        choices=[*SUITES, "all"],
        help="repeatable; default: resnet50, unless there is a --file",
    )
    add("--file", action="append", type=Path, default=[], help="a CSV file of layers, or an ONNX model; repeatable")
    add("--models", type=Path, metavar="FOLDER", help="race the real models that bench.real_models wrote there")
    add("--mode", action="append", choices=MODES, help="of the convolutions; repeatable; default: all")
    add("--precision", choices=("default", "fast"), default="default", help="of float layers, networks and models")
    add("--threads", action="append", type=int, help="repeatable; default: 1 and 2")
    add("--rounds", type=int, default=7, help="alternating rounds a layer; default: 7")
    add("--baselines", action="store_true", help="also time NumPy im2col and SciPy, which is slow")
    add(
        "--tuned", type=float, metavar="SECONDS", help="race the convolutions against their tuned selves, not the peers"
    )
    add("--charts", type=Path, metavar="FOLDER", help="draw the speed-up chart and the roofline there")
    add("--avx2", action="store_true", help="limit the libraries to AVX2, and leave out ONNX Runtime and ncnn")
    add("--vnni", action="store_true", help="limit topi and PyTorch to AVX-512 with VNNI, on a CPU that has AMX")
    add("--check", action="store_true", help="exit with status 1 if a speed target is missed")


def pytest_configure(config):
    os.environ["TOPI_RECORDS"] = str(Path(__file__).with_name("no-records.json"))  # the figures are untuned
    config.stash[RESULTS], config.stash[NOTES] = [], []
    tables = [path for path in config.getoption("file") if path not in chosen_models(config)]
    try:
        own = [layer for path in tables for layer in read_layers(path)]
    except (OSError, ValueError) as error:
        raise pytest.UsageError(error) from None
    config.stash[CHOSEN_LAYERS] = [layer for layer in LAYERS if layer.suite in chosen_suites(config)] + own


@pytest.fixture
def precision(pytestconfig):
    return pytestconfig.getoption("precision")


def chosen_models(config):
    return [path for path in config.getoption("file") if path.suffix.lower() == ".onnx"]


def chosen_suites(config):
    suites = config.getoption("suite") or (
        [] if config.getoption("file") or config.getoption("models") else ["resnet50"]
    )
    return SUITES if "all" in suites else suites


def pytest_generate_tests(metafunc):
    option = metafunc.config.getoption
    if "layer" in metafunc.fixturenames:
        layers = metafunc.config.stash[CHOSEN_LAYERS]
        metafunc.parametrize("layer", layers, ids=lambda layer: f"{layer.suite}-{layer}")
        metafunc.parametrize("mode", option("mode") or MODES)
    if "operation" in metafunc.fixturenames:
        chosen = [each for each in OPERATIONS if each.suite in chosen_suites(metafunc.config)]
        metafunc.parametrize("operation", chosen, ids=lambda each: f"{each.suite}-{each.mode}-{each}")
    if "network" in metafunc.fixturenames:
        built_in = list(report.NETWORK_GOALS) if "networks" in chosen_suites(metafunc.config) else []
        metafunc.parametrize("network", built_in + chosen_models(metafunc.config), ids=str)
    if "threads" in metafunc.fixturenames:
        metafunc.parametrize("threads", option("threads") or [1, 2])


def pytest_collection_modifyitems(config, items):
    unwanted = ["test_tuning.py" if config.getoption("tuned") is None else "test_layers.py"]
    unwanted += ["test_cliffs.py", "test_overhead.py", "test_scaling.py"] * ("overhead" not in chosen_suites(config))
    unwanted += ["test_building"] * ("networks" not in chosen_suites(config))
    unwanted += ["test_models.py"] * (not config.getoption("models"))
    items[:] = [item for item in items if item.path.name not in unwanted and item.name not in unwanted]


@pytest.fixture
def results(pytestconfig):
    return pytestconfig.stash[RESULTS]


@pytest.fixture
def hold(pytestconfig):
    """Reports a figure beside its limit, which `--check` enforces."""

    def hold(what, value, limit, unit):
        verdict = "met" if value < limit else "MISSED"
        pytestconfig.stash[NOTES].append(f"{what}: {value:.2f} {unit} (target under {limit:.2f}: {verdict})")
        assert value < limit or not pytestconfig.getoption("check")

    return hold


def pytest_sessionfinish(session):
    if folder := session.config.getoption("charts"):
        from bench import charts

        charts.draw(session.config.stash[RESULTS], folder)
    if session.config.getoption("check") and any(
        table.missed for table in report.tables(session.config.stash[RESULTS])
    ):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    for line in ["", *report.lines(config.stash[RESULTS]), *config.stash[NOTES]]:
        terminalreporter.write_line(line)
