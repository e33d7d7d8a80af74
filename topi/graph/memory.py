"""Placing a graph's tensors in one block of memory, by when each is alive."""

import bisect
import heapq
import math
from collections.abc import Callable, Sequence

from topi.core.attributes import round_up
from topi.graph.expr import Expr
from topi.graph.shaping import RESHAPES
from topi.runtime.memory import CACHE_LINE

# Planning by size looks at every pair of tensors that are alive together, so a long graph goes in order.
_MOST_BY_SIZE = 500


def _bytes(node: Expr) -> int:
    return round_up(math.prod(node.shape) * node.dtype.itemsize, CACHE_LINE)


def _lowest_gap(taken: list[tuple[int, int]], size: int) -> int:
    """`taken` is sorted."""
    at = 0
    for start, end in taken:
        if start - at >= size:
            break
        at = max(at, end)
    return at


def _by_size(lives: dict[Expr, range]) -> dict[Expr, int]:
    offsets: dict[Expr, int] = {}
    for node in sorted(lives, key=_bytes, reverse=True):
        life = lives[node]
        others = [
            (at, at + _bytes(x))
            for x, at in offsets.items()
            if lives[x].start < life.stop and life.start < lives[x].stop
        ]
        offsets[node] = _lowest_gap(sorted(others), _bytes(node))
    return offsets


def _in_order(lives: dict[Expr, range]) -> dict[Expr, int]:
    offsets: dict[Expr, int] = {}
    taken: list[tuple[int, int]] = []
    ending: list[tuple[int, tuple[int, int]]] = []
    for node, life in lives.items():
        while ending and ending[0][0] <= life.start:
            del taken[bisect.bisect_left(taken, heapq.heappop(ending)[1])]
        at = offsets[node] = _lowest_gap(taken, _bytes(node))
        bisect.insort(taken, (at, at + _bytes(node)))
        heapq.heappush(ending, (life.stop, (at, at + _bytes(node))))
    return offsets


def lay_out(
    nodes: Sequence[Expr], outputs: Sequence[Expr], may_replace: Callable[[Expr, int], bool]
) -> tuple[dict[Expr, int], int]:
    """The offset of every node that lies in the block, and the block's size.

    Inputs, constants and outputs lie elsewhere. A reshape lies where its data does, and a node for
    which `may_replace(node, position)` holds takes over that operand if it dies there.
    """
    fresh, owners, last = set(outputs), dict[Expr, Expr](), dict[Expr, int]()
    for time, node in enumerate(nodes):
        owners[node] = owners[node.operands["data"]] if node.op in RESHAPES and node not in fresh else node
        last.update({owners[each]: time for each in (node, *node.operands.values())})
    lives: dict[Expr, range] = {}
    homes: dict[Expr, Expr] = {}
    for time, node in enumerate(nodes):
        if owners[node] is not node or not node.operands or node in fresh:
            continue
        operands = [owners[each] for each in node.operands.values()]
        dying = [each for each in operands if each in homes and last[each] == time]
        free = [x for x in dying if all(may_replace(node, at) for at, each in enumerate(operands) if each is x)]
        home = homes[node] = homes[free[0]] if free else node
        lives[home] = range(lives[home].start if free else time, last[node] + 1)
    offsets = (_by_size if len(lives) <= _MOST_BY_SIZE else _in_order)(lives)
    size = max((at + _bytes(node) for node, at in offsets.items()), default=0)
    return {node: offsets[homes[owner]] for node, owner in owners.items() if owner in homes}, size
