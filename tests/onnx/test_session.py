"""The interfaces of ONNX Runtime's session and of ONNX's backends."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import topi.onnx as ort
from tests.support.cases import assert_same, integers
from tests.support.onnx_models import DATA, EXPECTED, WEIGHT, model_of, small


@pytest.fixture
def proto():
    signature = "(float[N, 3, ?, 7] x, int64[2] unread) => (float[N, 4, ?, 6] y, bool[] positive)"
    model = model_of(signature, "y = Conv(x, w) positive = Greater(y, zero)", w=WEIGHT, zero=np.float32(0))
    onnx.helper.set_model_props(model, {"character": "abc"})
    return model


def test_a_program_for_onnx_runtime_changes_one_import(proto, tmp_path):
    onnx.save(proto, tmp_path / "model.onnx")
    options = ort.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL, 4
    session = ort.InferenceSession(str(tmp_path / "model.onnx"), options, providers=ort.get_available_providers())
    described = [(each.name, each.type, each.shape) for each in session.get_inputs() + session.get_outputs()[:1]]
    assert described == [
        ("x", "tensor(float)", ["N", 3, None, 7]),
        ("unread", "tensor(int64)", [2]),
        ("y", "tensor(float)", ["N", 4, None, 6]),
    ]
    assert session.get_modelmeta().custom_metadata_map == {"character": "abc"}
    feed = {"x": DATA, "unread": np.zeros(2, np.int64)}
    assert_same(session.run(None, feed)[0], EXPECTED)
    positive, y = session.run(output_names=["positive", "y"], input_feed=feed)
    assert_same(positive, y > 0)


def test_threads_may_run_different_sizes_at_once(proto):
    session, images = (
        ort.InferenceSession(proto.SerializeToString()),
        [DATA[: 1 + n % 2, :, : 3 + n % 3] for n in range(60)],
    )
    with ThreadPoolExecutor(4) as callers:
        for x, [y] in zip(images, callers.map(lambda x: session.run(["y"], {"x": x}), images), strict=True):
            assert_same(y, EXPECTED[: len(x), :, : x.shape[2] - 2])


def test_an_input_of_any_rank():
    session = ort.InferenceSession(model_of("(float[] x) => (float[] y)", "y = Transpose(x)"))
    for shape in [(2, 3), (4,), (2, 3, 5)]:
        assert_same(session.run(None, {"x": integers(shape)})[0], integers(shape).T)


def test_mistakes(proto):
    with pytest.raises(ValueError, match=r"^InferenceSession: precision must be"):
        ort.InferenceSession(proto, "quick")
    session = ort.InferenceSession(proto)
    with pytest.raises(ValueError, match="there is no output 'z'; the outputs are 'y', 'positive'"):
        session.run(["z"], {"x": DATA})
    with pytest.raises(TypeError, match="must be a list"):
        session.run("y", {"x": DATA})
    with pytest.raises(ValueError, match="input 'x' has type float64"):
        session.run(None, {"x": DATA.astype(float)})


def test_the_backend(proto):
    assert_same(ort.Backend.prepare(proto).run([DATA, np.zeros(2, np.int64)])["y"], EXPECTED)
    node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert ort.Backend.run_node(node, [np.float32([1, 5]), np.float32(3)])[0].tolist() == [1, 3]
    assert (ort.Backend.supports_device("CPU"), ort.Backend.supports_device("CUDA")) == (True, False)


def test_the_options_of_a_program_for_onnx_runtime_are_accepted():
    options = ort.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(small(), options, providers=["CUDAExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]
