"""Small models like real ones: their patterns reach the fused kernels, and their new sizes are cheap."""

import gc
import json
import pickle
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from tests.support import architectures
from tests.support.cases import assert_same, integers
from topi import cli, graph
from topi.kernels.conv.plan import ConvPlan
from topi.runtime import jit

MODELS = {
    "encoder": (architectures.sentences, {"layer_norm": 1, "attention": 1, "dense": 6}),
    "decoder": (architectures.sentences, {"layer_norm": 1, "attention": 1, "dense": 5}),
    "unet": (architectures.images, {"group_norm": 1, "conv2d": 3}),
}


def built(name, **options):
    return graph.build(graph.from_onnx(getattr(architectures, name)()), **options)


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.sampled(2)
def test_the_results_at_several_sizes(name, level):
    reference, model = ReferenceEvaluator(getattr(architectures, name)()), built(name, opt_level=level)
    for each, size in [(model, (2, 10)), (model, (1, 18)), (pickle.loads(pickle.dumps(model)), (3, 6))]:
        [expected] = reference.run(None, feeds := MODELS[name][0](*size))
        np.testing.assert_allclose(each.run(feeds), expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize("name", MODELS)
def test_the_patterns_fuse(name):
    model, wanted = built(name), MODELS[name][1]
    assert {op: model.op_counts[op] for op in wanted} == wanted
    assert not {"mean", "softmax", "matmul", "erf", "tanh", "instance_norm", "transpose"} & set(model.op_counts)
    if name != "unet":
        assert "activation=gelu" in str(model)
        assert not model.op_counts["layout_transform"]


@pytest.mark.parametrize("name", ["encoder", "unet"])
def test_a_new_size_compiles_nothing_and_packs_nothing(name, monkeypatch):
    model, feeds = built(name), MODELS[name][0]
    for size in (120, 133, 150):
        first = model.run(feeds(1, size))
    monkeypatch.setattr(jit, "Compiled", None)
    monkeypatch.setattr(ConvPlan, "packed", None)
    for size in range(121, 200, 7):
        assert model.run(feeds(1, size)).size
    monkeypatch.undo()
    assert_same(built(name).run(feeds(1, 150)), first)  # The sizes before it leave no trace in a result.


def test_every_batch_shares_a_convolutions_packed_weight(monkeypatch):
    images, weight = integers((9, 128, 7, 6)), integers((96, 128, 3, 3))
    model = graph.build(graph.conv2d(graph.var("x", (None, 128, 7, 6)), weight, padding=1))
    first = model(x=images[:1])
    monkeypatch.setattr(ConvPlan, "packed", None)
    assert_same(model(x=images)[:1], first)


@pytest.mark.slow
def test_plans_hold_bounded_memory():
    model = built("encoder")

    def held_after(sizes):
        for batch, length in sizes:
            model.run(architectures.sentences(batch, length))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after([(1, 20)])
    tracemalloc.start()
    try:
        early, late = (held_after((1, n) for n in range(20 + first, 100, 2)) for first in (0, 1))
    finally:
        tracemalloc.stop()
    assert len(model._program._executors) <= 16
    assert late < 2 * early + 2**20 < 2**24  # Caches of a fixed size are still filling.


def test_a_profile_names_the_nodes_that_fused_and_the_layouts(tmp_path, capsys):
    onnx.save(architectures.unet(), tmp_path / "unet.onnx")
    np.save(tmp_path / "x.npy", architectures.images(1, 10)["x"])
    line = ["run", str(tmp_path / "unet.onnx"), str(tmp_path / "x.npy"), "--profile", "--layout", "NHWC"]
    assert cli.main([*line, "--json"]) == 0
    rows = {row["op"]: row for row in json.loads(capsys.readouterr().out)["profile"]}
    assert rows["group_norm"]["sources"] == ["g0", "g1", "g2", "g3", "g4", "gate", "skip"]
    assert rows["group_norm"]["result"].endswith("NHWC")
    assert cli.main(line) == 0
    assert "m0 + m\n" in capsys.readouterr().out
