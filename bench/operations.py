"""The operators between convolutions, each with its reference and its rivals. The sizes are from common networks."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import topi
from bench import filters, gradients, model_operations, movement, quantized
from bench.fields import Field, Operation, random, size_text, with_onnxruntime, with_topi, with_torch
from topi import testing
from topi.benchmark.timing import Contender

LAYOUTS = {"nchw": "NCHW", "nhwc": "NHWC", "nchwc": "NCHW16c"}


def _of_image(shape: Any, mode: str, calls: dict[str, tuple], threads: int) -> Field:
    """`calls` has each contender's function, arguments and keywords. ONNX Runtime always gets NCHW."""
    [data], layout = random(shape), LAYOUTS[mode]
    (op, arguments, attrs), (reference, *_) = calls["topi"], calls["reference"]
    described = {"layout": layout, "sizes": {"C": shape[1]}}
    as_nchw = partial(testing.layout_transform, src_layout=layout, dst_layout="NCHW", sizes=described["sizes"])
    ours = with_topi(op, topi.layout_transform(data, "NCHW", layout), *arguments, **attrs, **described, as_nchw=as_nchw)
    peers = with_torch(
        calls["torch"][0], threads, data, *calls["torch"][1], **calls["torch"][2], channels_last=mode != "nchw"
    )
    if "ORT" in calls:
        peers += with_onnxruntime(calls["ORT"][0], threads, data, *calls["ORT"][1], **calls["ORT"][2])
    return Field(*ours, reference(data, *arguments, **attrs), peers)


def _in_layouts(suite: str, name: str, shape: Any, **calls: tuple) -> Iterator[Operation]:
    for mode in LAYOUTS:
        if mode != "nchwc" or shape[1] > 4:
            yield Operation(suite, mode, f"{name}-{size_text(shape)}", partial(_of_image, shape, mode, calls))


def _pools() -> Iterator[Operation]:
    for kind, shape, kernel, stride, padding in [
        ("max", (1, 64, 112, 112), 3, 2, 1),
        ("max", (1, 128, 112, 112), 2, 2, 0),
        ("max", (1, 480, 14, 14), 3, 1, 1),
        ("max", (1, 256, 20, 20), 5, 1, 2),
        ("avg", (1, 128, 56, 56), 2, 2, 0),
        ("avg", (1, 288, 35, 35), 3, 1, 1),
    ]:
        onnx = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [padding] * 4}
        yield from _in_layouts(
            "pool",
            f"{kind}-k{kernel}-s{stride}",
            shape,
            topi=(f"{kind}_pool2d", [kernel], {"strides": stride, "padding": padding}),
            reference=(getattr(testing, f"{kind}_pool"),),
            torch=(f"{kind}_pool2d", [kernel, stride, padding], {"count_include_pad": False} if kind == "avg" else {}),
            ORT=("MaxPool" if kind == "max" else "AveragePool", [], onnx),
        )
    mean = (partial(testing.adaptive_pool, np.mean),)
    for shape in [(1, 2048, 7, 7), (1, 96, 56, 56)]:
        calls = {"topi": ("global_avg_pool2d", [], {}), "ORT": ("GlobalAveragePool", [], {})}
        yield from _in_layouts("pool", "global", shape, **calls, reference=mean, torch=("adaptive_avg_pool2d", [1], {}))
    adaptive = ("adaptive_avg_pool2d", [6], {})
    yield from _in_layouts("pool", "adaptive6", (1, 256, 45, 45), topi=adaptive, reference=mean, torch=adaptive)


def _resizes() -> Iterator[Operation]:
    for shape, size in [((1, 256, 20, 20), (40, 40)), ((1, 64, 64, 64), (128, 128)), ((1, 3, 448, 896), (224, 224))]:
        for method, torch_mode, mode in [("nearest", "nearest", "asymmetric"), ("linear", "bilinear", "half_pixel")]:
            attrs = {"coordinate_transformation_mode": mode}
            yield from _in_layouts(
                "resize",
                f"{method}{size[0]}",
                shape,
                topi=("resize2d", [size], {"method": method, **attrs}),
                reference=(testing.resize2d,),
                torch=("interpolate", [size], {"mode": torch_mode}),
                ORT=(
                    "Resize",
                    [None, None, np.int64([*shape[:2], *size])],
                    {"mode": method, "nearest_mode": "floor", **attrs},
                ),
            )


def _softmaxes() -> Iterator[Operation]:
    def field(op: str, shape: Any, threads: int) -> Field:
        [data], kind = random(shape), "Softmax" if op == "softmax" else "LogSoftmax"
        peers = with_torch(op, threads, data, -1) + with_onnxruntime(kind, threads, data, axis=-1)
        return Field(*with_topi(op, data), getattr(testing, op)(data), peers)

    for op in ("softmax", "log_softmax"):
        for shape in [(64, 1000), (12, 197, 197), (8, 32000), (16384, 10)]:
            yield Operation("softmax", "rows", f"{op}-{size_text(shape)}", partial(field, op, shape))
    for shape in [(1, 21, 128, 128), (1, 150, 60, 80)]:
        calls = {"topi": ("softmax", ["C"], {}), "torch": ("softmax", [1], {}), "ORT": ("Softmax", [], {"axis": 1})}
        yield from _in_layouts(
            "softmax", "channels", shape, **calls, reference=(partial(testing.softmax, layout="NCHW"),)
        )


def _products() -> Iterator[Operation]:
    def dense(rows: int, inputs: int, outputs: int, prepared: bool, threads: int) -> Field:
        data, weight = random((rows, inputs), (outputs, inputs))
        layer = topi.prepare("dense", weight)
        ours = (
            (Contender("topi", partial(layer, data)), layer.explain(data).chosen.name)
            if prepared
            else with_topi("dense", data, weight)
        )
        peers = [Contender("NumPy", partial(np.matmul, data, weight.T)), *with_torch("linear", threads, data, weight)]
        return Field(*ours, data.astype(float) @ weight.T, peers)

    def dense_int8(rows: int, inputs: int, outputs: int, threads: int) -> Field:
        ours, implementation, peers = quantized.dense(rows, inputs, outputs, threads)
        return Field(ours, implementation, None, peers)

    def batched(batch: int, rows: int, depth: int, columns: int, transposed: bool, threads: int) -> Field:
        a, b = random((batch, rows, depth), (batch, columns, depth) if transposed else (batch, depth, columns))
        right = b.swapaxes(1, 2) if transposed else b
        peers = [Contender("NumPy", partial(np.matmul, a, right)), *with_torch("bmm", threads, a, right)]
        return Field(*with_topi("batch_matmul", a, b, transpose_b=transposed), a.astype(float) @ right, peers)

    for rows in (1, 64, 512):
        for inputs, outputs in [(2048, 1000), (768, 3072), (1024, 1024)]:
            name, flops = f"{rows}x{inputs}to{outputs}", 2 * rows * inputs * outputs
            for mode in ("oneshot", "prepared"):
                yield Operation("dense", mode, name, partial(dense, rows, inputs, outputs, mode == "prepared"), flops)
            yield Operation("dense", "int8", name, partial(dense_int8, rows, inputs, outputs), flops)
        for sizes in [(12, rows, 64, 512), (12, rows, 512, 64), (4, rows, 500, 700)]:
            for mode in ("nt", "nn"):
                yield Operation(
                    "batch_matmul",
                    mode,
                    size_text(sizes),
                    partial(batched, *sizes, mode == "nt"),
                    2 * int(np.prod(sizes)),
                )


def _beside_a_copy(op: str, expected: np.ndarray, arrays: list[np.ndarray], *arguments: Any, **attrs: Any) -> Field:
    """The copy, on one thread, reads and writes as many bytes in all."""
    cells = (expected.size + sum(array.size for array in arrays)) // 2
    return Field(
        *with_topi(op, *arrays, *arguments, **attrs),
        expected,
        [Contender("copy", np.ones(cells, np.float32).copy, None)],
    )


def _streams() -> Iterator[Operation]:
    def elementwise(name: str, shape: Any, layout: str, threads: int) -> Field:
        data, other, pixels, *vectors = random(shape, shape, (1, *shape[2:], 1), *[shape[1:2]] * 3)
        data, other = (topi.layout_transform(each, "NCHW", layout) for each in (data, other))
        if name == "relu":
            return _beside_a_copy(name, np.maximum(data, 0), [data])
        if name == "batch_norm":
            arrays = [data, *vectors, np.abs(vectors[0])]
            return _beside_a_copy(name, testing.batch_norm(*arrays, layout=layout), arrays, layout=layout)
        op, b, own = {
            "add": ("add", other, layout),
            "add_C": ("add", vectors[0], "C"),
            "multiply_NHW1": ("multiply", pixels, "NHWC"),
        }[name]
        attrs = {"layouts": (layout, own)}
        return _beside_a_copy(op, testing.broadcast(getattr(np, op), data, b, **attrs), [data, b], **attrs)

    def transform(shape: Any, source: str, target: str, threads: int) -> Field:
        data = topi.layout_transform(*random(shape), "NCHW", source)
        return _beside_a_copy(
            "layout_transform", testing.layout_transform(data, source, target), [data], source, target
        )

    for shape in [(1, 64, 112, 112), (1, 256, 56, 56), (1, 512, 28, 28), (8, 1024, 14, 14), (1, 3, 480, 640)]:
        layouts = {mode: layout for mode, layout in LAYOUTS.items() if mode != "nchwc" or shape[1] > 4}
        for mode, layout in layouts.items():
            for name in ("add", "add_C", "multiply_NHW1", "relu", "batch_norm"):
                yield Operation(
                    "elementwise", mode, f"{name}-{size_text(shape)}", partial(elementwise, name, shape, layout)
                )
            for target in (target for target in layouts.values() if target != layout):
                yield Operation(
                    "layout", mode, f"to{target}-{size_text(shape)}", partial(transform, shape, layout, target)
                )


OPERATIONS = [
    *_pools(),
    *_resizes(),
    *_softmaxes(),
    *_products(),
    *_streams(),
    *model_operations.OPERATIONS,
    *gradients.OPERATIONS,
    *movement.OPERATIONS,
    *filters.OPERATIONS,
]
