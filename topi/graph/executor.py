"""Running a graph whose shapes are known."""

import math
import time
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from topi.core.arrays import Array
from topi.core.capacity import check_room
from topi.graph.expr import Expr, in_order
from topi.graph.memory import lay_out
from topi.graph.shaping import RESHAPES
from topi.graph.steps import Step, Steps
from topi.runtime.memory import aligned_empty, result_maker


class Executor:
    """A call works in a frame: a list with each node's array, most of them parts of one block of memory.

    Frames are kept for the next call. Threads that call at once each have their own.
    """

    def __init__(self, outputs: Sequence[Expr], steps: Steps) -> None:
        self.nodes = nodes = in_order(outputs)
        slots, fresh, shared = {node: index for index, node in enumerate(nodes)}, set(outputs), dict[Any, Step]()
        computed = [x for x in nodes if x.operands and (x.op not in RESHAPES or x in fresh) and math.prod(x.shape)]
        for node in computed:
            check_room(f"the result of {node.op}", node.shape, node.dtype)
        planned = {node: steps.step(node, shared) for node in computed}
        self._offsets, self.bytes = lay_out(
            nodes, outputs, lambda x, at: x in planned and any(planned[x].in_place[at : at + 1])
        )
        self._inputs = [(slots[node], node.attrs["name"]) for node in nodes if node.op == "var"]
        self._results = [(slots[x], result_maker(x.shape, x.dtype)) for x in dict.fromkeys(outputs) if x.operands]
        # An output that is an input, a constant or an earlier output is copied, so that each is the caller's own.
        self._outputs = [(slots[x], not x.operands or x in outputs[:at]) for at, x in enumerate(outputs)]
        self._borrowed = [slot for slot, node in enumerate(nodes) if node not in self._offsets and node.op != "const"]
        self._steps: list[tuple[Any, Any, int]] = []
        for slot, node in enumerate(nodes):
            operands = [slots[operand] for operand in node.operands.values()]
            if node in planned:
                self._steps.append((planned[node].run, itemgetter(*operands, slot), slot))
            elif node.op in RESHAPES and node not in self._offsets and node not in fresh:
                self._steps.append((_reshaper(operands[0], slot, node.shape), _whole_frame, slot))
        self._frames: list[list[Any]] = []

    def _frame(self) -> list[Any]:
        block = aligned_empty((self.bytes,), np.dtype(np.uint8))
        return [
            np.ndarray(node.shape, node.dtype, block, self._offsets[node])
            if node in self._offsets
            else node.attrs.get("value")
            for node in self.nodes
        ]

    def release(self) -> None:
        self._frames = []

    def run(self, inputs: Mapping[str, Array], seconds: list[float] | None = None) -> list[Array]:
        """`seconds`, if it is given, gains each node's time."""
        try:
            frame = self._frames.pop()
        except IndexError:
            frame = self._frame()
        for slot, name in self._inputs:
            frame[slot] = inputs[name]
        for slot, allocate in self._results:
            frame[slot] = allocate()
        if seconds is None:
            for run, operands, _ in self._steps:
                run(*operands(frame))
        else:
            for run, operands, slot in self._steps:
                start = time.perf_counter()
                run(*operands(frame))
                seconds[slot] += time.perf_counter() - start
        results = [frame[slot].copy() if copies else frame[slot] for slot, copies in self._outputs]
        for slot in self._borrowed:
            frame[slot] = None
        self._frames.append(frame)
        return results


def _whole_frame(frame: list[Any]) -> tuple:
    return (frame,)


def _reshaper(source: int, slot: int, shape: tuple) -> Any:
    def reshape(frame: list[Any]) -> None:
        frame[slot] = frame[source].reshape(shape)

    return reshape
