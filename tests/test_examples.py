"""The examples and the demo."""

import re
import subprocess
import sys

import numpy as np
import pytest

from tests.cases import ROOT


def run(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], cwd=ROOT, capture_output=True, text=True)


def test_the_demo():
    done = run("-m", "bench.demo")
    assert re.search(r"chosen kernel: conv2d_.*\ntopi .*\nNumPy im2col .*\nSciPy ", done.stdout, re.DOTALL), done.stderr


@pytest.fixture
def feature_maps(tmp_path):
    for module in ("huggingface_hub", "PIL", "safetensors", "skimage"):
        pytest.importorskip(module)
    return lambda *arguments: run(ROOT / "examples/feature_maps.py", "-o", tmp_path / "maps.png", *arguments)


def test_feature_maps_of_the_users_picture(feature_maps, tmp_path):
    from PIL import Image
    from safetensors.numpy import save_file

    rng = np.random.default_rng(0)
    save_file({"conv1.weight": rng.standard_normal((64, 3, 7, 7), np.float32)}, tmp_path / "weights")
    Image.fromarray(rng.integers(0, 256, (20, 30), np.uint8)).save(tmp_path / "grey.png")
    arguments = (tmp_path / "grey.png", "--weights", tmp_path / "weights")
    assert "(64, 10, 15) feature maps" in feature_maps(*arguments).stdout
    with Image.open(tmp_path / "maps.png") as sheet:
        assert sheet.size == (8 * 17, 8 * 12)
    assert "maps.png exists" in feature_maps(*arguments).stderr
    refused = feature_maps(tmp_path / "weights", "--force").stderr
    assert "cannot identify image file" in refused
    assert "Traceback" not in refused


@pytest.mark.slow
def test_feature_maps_with_the_real_weights(feature_maps):
    done = feature_maps()
    assert "(64, 224, 224) feature maps" in done.stdout, done.stderr
