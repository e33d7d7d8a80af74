"""The examples and the demo."""

import functools
import re
import subprocess
import sys

import numpy as np
import pytest
import scipy.ndimage

from tests.support.cases import ROOT


def run(*arguments, succeeds=True):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert (done.returncode == 0) == succeeds, f"status {done.returncode}\n{done.stdout}{done.stderr}"
    return done


@pytest.mark.slow
def test_the_demo():
    done = run("-m", "bench.demo")
    assert re.search(r"chosen kernel: conv2d_.*\ntopi .*\nNumPy im2col .*\nSciPy ", done.stdout, re.DOTALL), done.stderr
    errors = [float(error) for error in re.findall(r"(?m) (\S+e[+-]\d+)$", done.stdout)]
    assert len(errors) == 3
    assert max(errors) < 2e-5


@pytest.fixture
def feature_maps(tmp_path):
    for module in ("huggingface_hub", "PIL", "safetensors", "skimage"):
        pytest.importorskip(module)
    return functools.partial(run, ROOT / "examples/feature_maps.py", "-o", tmp_path / "maps.png")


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
    assert "maps.png exists" in feature_maps(*arguments, succeeds=False).stderr
    refused = feature_maps(tmp_path / "weights", "--force", succeeds=False).stderr
    assert "cannot identify image file" in refused
    assert "Traceback" not in refused


@pytest.mark.slow
def test_feature_maps_with_the_real_weights(feature_maps):
    done = feature_maps()
    assert "(64, 224, 224) feature maps" in done.stdout, done.stderr


@pytest.mark.slow
def test_training_learns_the_shapes(tmp_path):
    pytest.importorskip("matplotlib")
    arguments = ROOT / "examples/train.py", "-o", tmp_path / "loss.png"
    assert float(re.search(r"([\d.]+)% of new pictures", run(*arguments).stdout)[1]) > 95
    assert (tmp_path / "loss.png").read_bytes().startswith(b"\x89PNG")
    assert "loss.png exists" in run(*arguments, succeeds=False).stderr


@pytest.mark.slow
def test_the_heat_equation_follows_its_exact_solution():
    errors = re.findall(r"an error of (\S+)", run(ROOT / "examples/heat.py").stdout)
    assert len(errors) == 2
    assert max(map(float, errors)) < 1e-4


def test_a_volume_in_chunks_is_blurred_as_a_whole(tmp_path):
    pytest.importorskip("dask.array")
    volume = np.random.default_rng(0).random((21, 40, 70), np.float32)
    np.save(tmp_path / "volume.npy", volume)
    arguments = ROOT / "examples/volume.py", tmp_path / "volume.npy", "-o", tmp_path / "out.npy", "--chunk", 16
    run(*arguments)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), scipy.ndimage.gaussian_filter(volume, 2), atol=1e-6)
    assert "out.npy exists" in run(*arguments, succeeds=False).stderr
