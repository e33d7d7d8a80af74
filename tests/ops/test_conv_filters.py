"""Convolutions that run on the filter kernels."""

import numpy as np
import pytest

import topi
from tests.support.cases import Case, applicable, assert_as_exact_as, integers

FILTERS = ("fft", "box", "separable", "filter_rows")


def filter_rows(explanation):
    return [name for name in applicable(explanation) if name.split("_", 1)[1].removesuffix(".generic") in FILTERS]


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_a_box_in_each_channel_with_the_whole_epilogue(layout, mode):
    attrs = {"groups": 3, "padding": (2, 5, 1, 0), "padding_mode": mode, "data_layout": layout, "activation": "relu"}
    (data, weight, bias), attrs = Case(2, 3, 3, (21, 150), (4, 7), residual=True, attrs=attrs).arguments()
    weight[...] = np.reshape([1, -2, 3], (3, 1, 1, 1))
    names = filter_rows(topi.explain("conv2d", data, weight, bias, **attrs))
    assert len(names) == len(FILTERS)
    for name in names:
        result = topi.conv2d(data, weight, bias, **attrs, implementation=name)
        assert_as_exact_as(name, result, topi.testing.conv(data, weight, bias, **attrs))


def test_each_call_looks_at_its_own_weight():
    data = integers((1, 1, 300, 400))
    windows = {"box": np.ones((31, 33)), "separable": np.outer(range(1, 12), range(2, 15)), "fft": integers((31, 33))}
    for row in [*windows, "box"]:
        weight = windows[row].astype("f")[np.newaxis, np.newaxis]
        assert topi.prepare("conv2d", weight).explain(data).chosen.name == f"conv2d_{row}.generic"
        assert_as_exact_as("fft", topi.conv2d(data, weight), topi.testing.conv(data, weight))
    with pytest.raises(ValueError, match="outer product"):
        topi.conv2d(data, windows["fft"][np.newaxis, np.newaxis], implementation="conv2d_separable.generic")


def test_long_windows_of_other_ranks_take_the_fft_unless_the_precision_is_high():
    for op, size, kernel in [("conv1d", (100_000,), (2000,)), ("conv3d", (50, 60, 70), (13, 14, 15))]:
        data, weight = integers((1, 1, *size)), integers((1, 1, *kernel))
        assert topi.explain(op, data, weight).chosen.name == f"{op}_fft.generic"
        exact = getattr(topi, op)(data, weight, precision="high")
        assert (exact == exact.round()).all()
        assert_as_exact_as("fft", getattr(topi, op)(data, weight), exact)


def test_jitted_code_sums_directly():
    data, layer = (
        integers((1, 1, 5000)),
        topi.prepare("conv1d", integers((1, 1, 1000)), implementation="conv1d_fft.generic"),
    )
    data[0, 0, 2000] = np.nan
    layer.jitted(data)(data, out := np.empty((1, 1, 4001), "f"))
    assert_as_exact_as("fft", layer(data), out)


def test_a_record_for_a_separable_weight_leaves_other_weights_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPI_RECORDS", str(tmp_path / "records.json"))
    data, weight = integers((1, 1, 60, 150)), np.outer(range(1, 5), range(2, 9)).astype("f")[np.newaxis, np.newaxis]
    tuning = topi.tune("conv2d", data, weight, prepared=False, seconds=0)
    assert not any(trial.fault for trial in tuning.trials)
    assert "tuning record" in topi.explain("conv2d", data, weight).chosen.reason
    assert "tuning record" not in topi.explain("conv2d", data, integers(weight.shape)).chosen.reason


def test_an_empty_batch():
    assert topi.conv2d(np.ones((0, 3, 20, 30), "f"), np.ones((3, 1, 9, 11), "f"), groups=3).shape == (0, 3, 12, 20)
