"""The pass that finds chains of layers whose inner tensors would leave the cache, and cuts them into bands."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from topi.core.attributes import ceil_div
from topi.core.target import Target
from topi.core.window import Window
from topi.graph.bands import CHAIN, Band, residual_name
from topi.graph.expr import Expr, make, var
from topi.graph.nodes import byte_count, geometry_of, is_untuned, rebuild, use_counts, workload_of
from topi.graph.walks import in_order, rewrite
from topi.schedules.targets import cpu_model
from topi.strategy import selection

_MOST_LINKS = 3
# On an AMD EPYC, bands lost a tenth at two threads on tensors of 13 MB, and gained 1.3 times or more from 19 MB up.
_LARGE_SHARE_OF_L3 = 0.9
_BAND_BYTES = 1536 << 10  # This much of the largest inner tensor was the fastest there.
# Neighbouring bands both compute the inner rows between them, so a band is at least this many times that overlap.
_LEAST_OVERLAPS = 8


class _Link(NamedTuple):
    node: Expr
    height: Window
    padding: tuple[int, ...]  # top, left, bottom, right


def _as_link(node: Expr, target: Target) -> _Link | None:
    """Return the node as a link, if it slides a window over channels-last images with topi's own choice of kernel."""
    if node.op not in ("conv2d", "max_pool2d", "avg_pool2d") or not math.prod(node.shape):
        return None
    workload = workload_of(node, target)
    if node.op == "conv2d":
        is_channels_last = workload.data_layout == workload.out_layout == "NHWC"
        fits = workload.prepared and is_channels_last and not workload.repeats_borders
        link = _Link(node, workload.windows[1], workload.padding)
    else:
        fits, (down, across) = workload.data.layout == "NHWC", geometry_of(node).details.samplers
        height = Window(down.size, down.kernel, down.stride, down.step, down.padding[0], down.out_size)
        link = _Link(node, height, (down.padding[0], across.padding[0], down.padding[1], across.padding[1]))
    # With more padding than this, a band might have no input.
    is_padded_little = min(link.padding) >= 0 and max(link.padding[::2]) < link.height.reach
    return link if fits and is_padded_little and is_untuned(node, target) else None


def _on_variables(link: _Link, images: int, rows: int, out_rows: int, top: int, bottom: int) -> Expr:
    """Return the link's operator on a band of its data."""
    node, (_, left, _, right) = link.node, link.padding
    operands = dict(node.operands)
    for name, height in [("data", rows), ("residual", out_rows)]:
        if whole := operands.get(name):
            operands[name] = var(name, (images, height, *whole.shape[2:]), whole.dtype)
    sizes = {axis: size for axis, size in dict(node.attrs.get("sizes") or {}).items() if axis not in ("N", "H")}
    return make(node.op, operands, {**node.attrs, "padding": (top, left, bottom, right), "sizes": sizes})


def _band_size(links: Sequence[_Link]) -> tuple[int, int]:
    """Return how many images a band has, and how many rows of the last result."""
    batch, height = links[-1].node.shape[:2]
    image_bytes = max(byte_count(link.node) for link in links[:-1]) // batch
    if image_bytes <= _BAND_BYTES:
        return _BAND_BYTES // image_bytes, height
    overlap = sum(max(0, link.height.reach - link.height.stride) / link.height.size for link in links[1:]) * height
    rows = max(1, height * _BAND_BYTES // image_bytes, math.ceil(_LEAST_OVERLAPS * overlap))
    return 1, ceil_div(height, ceil_div(height, rows))


def _bands(links: Sequence[_Link]) -> list[Band]:
    on_variables = cache(_on_variables)

    def band(images: range, last_rows: range) -> Band:
        rows = [last_rows]
        nodes: list[Expr] = []
        for link in reversed(links):
            window, outputs = link.height, rows[0]
            first = outputs.start * window.stride - window.before
            end = (outputs.stop - 1) * window.stride - window.before + window.reach
            # A band of several images needs all their rows, read or not, to be contiguous.
            inputs = range(max(0, first), window.size if outputs.stop == window.out_size else min(end, window.size))
            bottom = link.padding[2] if outputs.stop == window.out_size else max(0, end - window.size)
            nodes.insert(0, on_variables(link, len(images), len(inputs), len(outputs), max(0, -first), bottom))
            rows.insert(0, inputs)
        return Band(slice(images.start, images.stop), tuple(slice(r.start, r.stop) for r in rows), tuple(nodes))

    (batch, height), (images, rows) = links[-1].node.shape[:2], _band_size(links)
    return [
        band(range(batch)[image : image + images], range(height)[row : row + rows])
        for image in range(0, batch, images)
        for row in range(0, height, rows)
    ]


def _saved_cycles(links: Sequence[_Link], bands: Sequence[Band], target: Target) -> float:
    cpu = cpu_model(target)
    cycles = cache(lambda node: selection.cycles(workload_of(node, target)) or 0)
    traffic = sum(byte_count(link.node) for link in links[:-1]) / cpu.memory_bytes_per_cycle
    banded = sum(cycles(node) + cpu.launch_cycles for band in bands for node in band.links)
    return traffic + sum(cycles(link.node) for link in links) - banded


def _best_chain(links: Sequence[_Link], target: Target) -> tuple[Sequence[_Link], list[Band]] | None:
    """Return the first few links that save the most, with their bands, or None if none save anything."""
    options = [(links[:count], _bands(links[:count])) for count in range(2, len(links) + 1)]
    savings = [_saved_cycles(*option, target) for option in options]
    return options[savings.index(max(savings))] if max(savings, default=0) > 0 else None


def run_in_bands(outputs: Sequence[Expr], target: Target) -> list[Expr]:
    """Replace each chain that gains by it with one node. The graph's shapes must be known."""
    nodes, least_bytes = in_order(outputs), _LARGE_SHARE_OF_L3 * cpu_model(target).l3_bytes
    if not any(node.operands and byte_count(node) >= least_bytes for node in nodes):
        return list(outputs)
    uses = use_counts(outputs)
    readers: dict[Expr, Expr] = {}  # of the large tensors that nothing else reads
    for node in nodes:
        if (data := node.operands.get("data")) and uses[data] == 1 and byte_count(data) >= least_bytes:
            readers[data] = node
    chains: dict[Expr, Any] = {}  # by their last nodes
    taken: set[Expr] = set()
    for first in (node for node in nodes if node in readers and node not in taken):
        links: list[_Link] = []
        following: Expr | None = first
        while following and len(links) < _MOST_LINKS and (link := _as_link(following, target)):
            links.append(link)
            following = readers.get(following)
        if chain := _best_chain(links, target):
            chains[chain[0][-1].node] = chain
            taken.update(link.node for link in chain[0])
    replaced: dict[Expr, Expr] = {}

    def rule(node: Expr, operands: dict[str, Expr]) -> Expr:
        replaced[node] = rebuild(node, operands)
        if node in chains:
            members, bands = [replaced[link.node].operands for link in chains[node][0]], chains[node][1]
            residuals = {residual_name(at): each["residual"] for at, each in enumerate(members) if "residual" in each}
            return Expr(CHAIN, node.shape, node.dtype, {"data": members[0]["data"], **residuals}, {"bands": bands})
        return replaced[node]

    return rewrite(outputs, rule) if chains else list(outputs)
