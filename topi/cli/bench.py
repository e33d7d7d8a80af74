"""Time an operator on this CPU. With no operator, time the usual kinds of convolution."""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import topi
from topi.cli.common import Report, add_threads, table, with_progress
from topi.cli.layer import TYPICAL, Layer, add_layer_arguments, describes_a_layer, given_layer, typical_layer

_LEAST_CALLS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_layer_arguments(parser, optional=True)
    parser.add_argument("--one-shot", action="store_true", help="pack the weight at every call")
    parser.add_argument("--seconds", type=float, default=0.3, help="to time each for; default: 0.3")
    add_threads(parser)


def _median_seconds(call: Callable[[], Any], seconds: float) -> float:
    call()  # which compiles and packs
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < _LEAST_CALLS:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _operations(workload: Any) -> int:
    """Multiplications and additions, with those on the padding."""
    pixels = math.prod(workload.in_size if workload.transposed else workload.out_size)
    return 2 * workload.batch * pixels * workload.out_channels * workload.group_inputs * workload.taps


def _measured(name: str, layer: Layer, arguments: argparse.Namespace) -> dict[str, Any]:
    rows = layer.explain(not arguments.one_shot)
    seconds = _median_seconds(layer.runner(not arguments.one_shot), arguments.seconds)
    return {
        "name": name,
        "workload": str(rows.workload),
        "implementation": rows.chosen.name,
        "seconds": seconds,
        "gflops": _operations(rows.workload) / seconds / 1e9 if layer.has_weight else None,
    }


def run(arguments: argparse.Namespace) -> Report:
    from topi.core.attributes import duration
    from topi.core.target import cpu_name

    duration("--seconds", arguments.seconds)
    if describes_a_layer(arguments):
        layers = {arguments.op: given_layer(arguments)}
    else:
        layers = {
            f"{kind}, {sizes[0]} to {sizes[1]} at {sizes[2]}, {layout}": typical_layer(
                sizes, layout, arguments.dtype or "float32"
            )
            for layout in ("NHWC", "NCHW")
            for kind, sizes in TYPICAL.items()
        }
    results = [_measured(*each, arguments) for each in with_progress(list(layers.items()), "timing")]
    rows = [
        (x["name"], x["implementation"], f"{1e3 * x['seconds']:9.4f}", f"{x['gflops']:7.1f}" if x["gflops"] else "")
        for x in results
    ]
    threads = topi.get_num_threads()
    text = f"{cpu_name()}, threads: {threads}\n" + table([("layer", "implementation", f"{'ms':>9}", "GFLOP/s"), *rows])
    return Report(text, {"cpu": cpu_name(), "threads": threads, "results": results})
