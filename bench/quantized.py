"""The int8 contenders: NHWC, uint8 in and out, int8 weights, a scale for each output channel."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import topi
from bench.contenders import Contender, installed, onnx_runner
from bench.layers import Layer

INPUT_SCALE, INPUT_ZERO_POINT, OUTPUT_SCALE, OUTPUT_ZERO_POINT = 0.02, 121, 0.05, 130


class Operands(NamedTuple):
    data: np.ndarray  # NHWC
    weight: np.ndarray  # OIHW
    bias: np.ndarray
    scales: np.ndarray
    attrs: dict[str, Any]


def operands(layer: Layer) -> Operands:
    rng = np.random.default_rng(0)
    data = rng.integers(0, 256, (layer.batch, *layer.size, layer.in_channels), np.uint8)
    # Seven bits, so that peers which saturate at 16 bits can be checked too. No one's speed depends on the values.
    weight = rng.integers(-64, 64, layer.weight_shape, np.int8)
    # Results spread over the output's range, and few saturate.
    scales = (rng.uniform(0.02, 0.04, layer.out_channels) / math.sqrt(weight[0].size)).astype(np.float32)
    attrs = {
        **layer.attrs,
        "data_layout": "NHWC",
        "kernel_layout": "OIHW",
        "input_scale": INPUT_SCALE,
        "input_zero_point": INPUT_ZERO_POINT,
        "kernel_scale": scales,
        "output_scale": OUTPUT_SCALE,
        "output_zero_point": OUTPUT_ZERO_POINT,
        "out_dtype": "uint8",
    }
    return Operands(data, weight, rng.integers(-2000, 2000, layer.out_channels, np.int32), scales, attrs)


def _planar(out: np.ndarray) -> np.ndarray:
    return out.transpose(0, 3, 1, 2)


@lru_cache(maxsize=1)
def _reference(layer: Layer) -> np.ndarray:
    data, weight, bias, _, attrs = operands(layer)
    return _planar(topi.testing.qnn.conv2d(data, weight, bias, **attrs)).astype(int)


def check(layer: Layer, contender: Contender) -> None:
    """topi must match bit for bit; the peers round in another order, and may be one step off."""
    error = np.abs(contender.as_nchw(contender.run()) - _reference(layer)).max()
    if error > (contender.name != "topi"):
        raise AssertionError(f"{contender.name} is off by {error} on {layer}")


def ours(layer: Layer, mode: str) -> tuple[Contender, str]:
    data, weight, bias, _, attrs = operands(layer)
    op, data = topi.prepare("qnn.conv2d", weight, bias, **attrs), topi.layout_transform(data, "NHWC", "NHWC")
    return Contender("topi", lambda: op(data), _planar), op.explain(data).chosen.name


def peers(layer: Layer, mode: str, threads: int) -> list[Contender]:
    found = [_onednn(layer, threads)] if installed("torch") else []
    if installed("onnx", "onnxruntime"):
        data, weight, bias, scales, _ = operands(layer)
        constants = [
            np.float32(INPUT_SCALE),
            np.uint8(INPUT_ZERO_POINT),
            weight,
            scales,
            np.zeros(len(scales), np.int8),
        ]
        constants += [np.float32(OUTPUT_SCALE), np.uint8(OUTPUT_ZERO_POINT), bias]
        run = onnx_runner(layer, "QLinearConv", data, list(map(np.asarray, constants)), threads, channels_last=True)
        found.append(Contender("ORT", run, _planar))
    return found


def _onednn(layer: Layer, threads: int) -> Contender:
    import torch

    torch.set_num_threads(threads)
    given = operands(layer)
    real_bias = (given.bias * INPUT_SCALE * given.scales).astype(np.float32)
    data, weight, bias, scales = (
        torch.from_numpy(a).clone() for a in (given.data, given.weight, real_bias, given.scales)
    )
    data, zeros, geometry = data.permute(0, 3, 1, 2), torch.zeros(len(scales), dtype=torch.int64), layer.attrs.values()
    packed = torch.ops.onednn.qconv_prepack(weight, scales, INPUT_SCALE, INPUT_ZERO_POINT, *geometry, list(data.shape))
    arguments = (data, INPUT_SCALE, INPUT_ZERO_POINT, packed, scales, zeros, bias, *geometry)
    arguments += (OUTPUT_SCALE, OUTPUT_ZERO_POINT, None, "none", [], None)
    run = torch.ops.onednn.qconv_pointwise.default
    return Contender("oneDNN", lambda: run(*arguments))
