"""The speed-up tables, and the targets that they are held to."""

import itertools
import math
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from bench import machine
from bench.fields import Operation
from topi.benchmark.layers import Layer
from topi.benchmark.model_peers import BFLOAT16
from topi.core.target import INSTRUCTION_SETS, Target

DIRECT = "direct"  # topi with precision="high", shown where it would otherwise use Winograd
_HAS_VNNI = INSTRUCTION_SETS[Target().name].dot != "vpmaddwd"  # or an instruction that does as much
DEFAULT = "topi, default"  # the name of the default precision's time, beside that of "fast"


def mode_of(name: str, precision: str) -> str:
    return name if precision == "default" else f"{name}, {precision}"


class Goal(NamedTuple):
    mean: float
    worst: float


_FAST_NETWORKS = 1.6 if _HAS_VNNI else 1.35
# Speed-ups over the fastest peer, at any thread count.
GOALS = {
    **{("resnet50", mode): Goal(1.1, 0.95) for mode in ("nhwc", "nchwc", "nchw")},
    **{("3x3", mode): Goal(1.6, 1.1) for mode in ("nhwc", "nchwc", "nchw")},
    **{("windows", mode): Goal(1.7, 0.95) for mode in ("nhwc", "nchwc", "nchw")},
    **dict.fromkeys([("maths", "rows"), ("attention", "heads")], Goal(1.2, 0.85)),
    **{("norms", mode): Goal(1.2, 0.85) for mode in ("rows", "nchw", "nhwc")},
    **{("gradients", mode): Goal(1.2, 0.85) for mode in ("nchw", "nhwc")},
    ("filters", "large"): Goal(1.8, 1),
    ("filters", "32x32"): Goal(1, 1),
    ("matmul", "varying"): Goal(1.0, 0.85),
    ("matmul", "constant"): Goal(1.1, 0.85),
    ("models", "float32"): Goal(1.25, 1),
    **{("resnet50", mode_of(mode, "fast")): Goal(1.8 if _HAS_VNNI else 1.45, 0) for mode in ("nhwc", "nchwc", "nchw")},
    **{("models", mode_of(name, "fast")): Goal(_FAST_NETWORKS, 0) for name in ("minilm", "vit")},
    **{("networks", mode_of(name, "fast")): Goal(_FAST_NETWORKS, 0) for name in ("resnet18", "resnet50", "unet")},
    ("models", "int8"): Goal(1, 1),
    ("small", "nchw"): Goal(1.5, 0),
    ("resnet50", "oneshot"): Goal(1.0, 0.6),
    ("resnet50", "int8"): Goal(1.2, 0.95) if _HAS_VNNI else Goal(1, 0),
    ("depthwise", "int8"): Goal(1.3, 0),
    ("grouped", "int8"): Goal(1.3, 0),
    **{
        (suite, mode): Goal(mean, worst)
        for suite, mean, worst in [
            ("depthwise", 1.2, 0.95),
            ("grouped", 1.3, 0.95),
            ("transposed", 1.6, 0.95),
            ("1d3d", 0.95, 0.95),
        ]
        for mode in ("nhwc", "nchw")
    },
}
NETWORK_GOALS = {
    "resnet18": 1.25,
    **dict.fromkeys(["resnet50", "mobilenet_v2", "squeezenet", "shufflenet", "efficientnet_b0"], 1.3),
    "unet": 1.5,
    **dict.fromkeys(["resnet50-int8", "mobilenet_v2-int8"], 1.25 if _HAS_VNNI else 1),
}
# These hold for every operation in every mode. The last two are against a plain copy.
SUITE_GOALS = {
    "pool": 1,
    "softmax": 1,
    "formulas": 0.95,
    "resize": 1,
    "dense": 0.9,
    "batch_matmul": 0.9,
    "elementwise": 1 / 1.5,
    "layout": 1 / 1.5,
}


class Result(NamedTuple):
    """Median seconds."""

    layer: Layer | Operation
    mode: str
    threads: int
    implementation: str
    ours: float
    peers: dict[str, float]
    others: dict[str, float]  # shown, but no part of the speed-up

    @property
    def speed_up(self) -> float:
        return min(self.peers.values(), default=math.nan) / self.ours

    @property
    def share_of_peak(self) -> float:
        return self.layer.flops / self.ours / self.threads / machine.peak_rate(int8=self.mode.startswith("int8"))


class Table(NamedTuple):
    suite: str
    mode: str
    threads: int
    results: list[Result]

    @property
    def title(self) -> str:
        return f"{self.suite}, {self.mode}, {self.threads} thread{'s' * (self.threads > 1)}"

    @property
    def achieved(self) -> Goal | None:
        ratios = [result.speed_up for result in self.results if result.peers]
        return Goal(statistics.geometric_mean(ratios), min(ratios)) if ratios else None

    @property
    def goal(self) -> Goal | None:
        if self.mode.endswith("untuned"):
            return Goal(0.95, 0)
        each = NETWORK_GOALS.get(self.mode) if self.suite == "networks" else SUITE_GOALS.get(self.suite)
        return Goal(each, each) if each else GOALS.get((self.suite, self.mode))

    @property
    def missed(self) -> bool:
        goal, achieved = self.goal, self.achieved
        return bool(goal and achieved and (achieved.mean < goal.mean or achieved.worst < goal.worst))

    def summary(self) -> str:
        line, shares = f"{self.title:32}", [result.share_of_peak for result in self.results]
        line += f"{statistics.geometric_mean(shares):5.0%} of peak" if all(shares) else " " * 13
        if not self.achieved:
            return f'{line}  no peer is installed; pip install ".[peers]"'
        line += f"  speed-up {self.achieved.mean:.2f}x, worst {self.achieved.worst:.2f}x"
        if any(DIRECT in result.others for result in self.results):
            direct = [min(each.peers.values()) / each.others.get(DIRECT, each.ours) for each in self.results]
            line += f"; {statistics.geometric_mean(direct):.2f}x, worst {min(direct):.2f}x without Winograd"
        for name in (DEFAULT, BFLOAT16):
            if ratios := [each.others[name] / each.ours for each in self.results if name in each.others]:
                line += f"; {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x over {name}"
        if any("ncnn" in result.peers for result in self.results):
            others = [[time for name, time in each.peers.items() if name != "ncnn"] for each in self.results]
            ratios = [min(times) / each.ours for times, each in zip(others, self.results, strict=True) if times]
            line += f"; {statistics.geometric_mean(ratios):.2f}x without ncnn" if ratios else ""
        if goal := self.goal:
            line += f"  (target {goal.mean:.3g}x, worst {goal.worst:.3g}x: {'MISSED' if self.missed else 'met'})"
        return line

    def rows(self) -> Iterator[str]:
        names = list(dict.fromkeys(name for result in self.results for name in result.peers | result.others))
        columns = "".join(f"{name:>{len(name) + 5}}" for name in names)
        yield f"{self.title + '; ms':36}{'topi':>8}{columns}  speed-up  of peak  implementation"
        for result in self.results:
            times = result.peers | result.others
            cells = "".join(f"{1e3 * times.get(name, math.nan):{len(name) + 5}.3f}" for name in names)
            speed_up = f"{result.speed_up:.2f}x" if result.peers else "-"
            share = f"{result.share_of_peak:.0%}" if result.layer.flops else "-"
            over_copy = f"; {result.ours / times['copy']:.1f} x copy" if "copy" in times else ""
            yield (
                f"  {result.layer!s:34}{1e3 * result.ours:8.3f}{cells}"
                f"{speed_up:>10}{share:>9}  {result.implementation}{over_copy}"
            )


def tables(results: list[Result]) -> list[Table]:
    def key(result: Result) -> tuple[str, str, int]:
        return result.layer.suite, result.mode, result.threads

    return [Table(*names, list(group)) for names, group in itertools.groupby(sorted(results, key=key), key)]


def lines(results: list[Result]) -> Iterator[str]:
    for table in tables(results):
        yield from table.rows()
        yield ""
    floats, integers = (machine.peak_rate(int8) / 1e9 for int8 in (False, True))
    yield f"{machine.describe()}; a core's measured peak: {floats:.0f} GFLOP/s, {integers:.0f} GOP/s exact int8"
    yield from (table.summary() for table in tables(results))
