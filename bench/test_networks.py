"""Whole networks at batch 1, beside ONNX Runtime with all its optimisations."""

import subprocess
import sys

import numpy as np
import pytest

import topi
from bench import timing
from bench.contenders import Contender, onnx_model_session
from bench.operations import Operation
from bench.race import race
from bench.report import NETWORK_GOALS, Result
from topi import graph

networks = pytest.importorskip("bench.networks", exc_type=ImportError)
pytest.importorskip("onnxruntime")

BUILD = """
import sys, time, onnx
from topi import graph
content, start = sys.stdin.buffer.read(), time.perf_counter()
graph.build(graph.from_onnx(content))
print(time.perf_counter() - start)
"""


@pytest.mark.parametrize("name", NETWORK_GOALS)
def test_network(benchmark, pytestconfig, results, threads, name):
    topi.set_num_threads(threads)
    proto = networks.network(name)
    model, feeds = graph.build(graph.from_onnx(proto)), {proto.graph.input[0].name: networks.picture(proto)}
    ours, peer = (
        Contender("topi", lambda: model.run(feeds)),
        Contender("ORT", onnx_model_session(proto, feeds, threads)),
    )
    if name.endswith("int8"):  # they round differently, and each layer passes that on
        assert np.abs(ours.run() - peer.run()).max() < 0.05 * np.abs(peer.run()).max()
    else:
        timing.error_against(peer.run(), ours, name)
    seconds, medians = race(benchmark, ours.run, [peer], threads, 2 * pytestconfig.getoption("rounds"))
    results.append(Result(Operation("networks", name, name, None), name, threads, "", seconds, medians, {}))


def test_building(hold):
    proto = networks.network("resnet50")
    graph.build(graph.from_onnx(proto))  # which fills the compile cache
    done = subprocess.run(
        [sys.executable, "-c", BUILD], input=proto.SerializeToString(), capture_output=True, check=True
    )
    hold("a new process imports and builds ResNet-50, warm cache", float(done.stdout), 3, "s")
