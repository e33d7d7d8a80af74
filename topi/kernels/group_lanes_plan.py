"""The panels of the kernel whose lanes span whole groups. The rest of its plan is the channel-lanes one."""

from collections.abc import Iterator

from topi.core.attributes import round_up
from topi.kernels.channel_lanes import Panel, group_lanes
from topi.kernels.channel_lanes_plan import Sweep, arithmetic_of, channel_columns, sweep_plan
from topi.kernels.packing import GroupPacking
from topi.kernels.problem import Planned, Problem
from topi.runtime.memory import Tables
from topi.schedules.conv import GroupLanes


def plan(problem: Problem, schedule: GroupLanes) -> Planned:
    tables, lanes, width = Tables(), schedule.tile.lanes(problem.dtype), schedule.tile.width(problem.dtype)
    inputs, outputs = problem.group_inputs, problem.group_outputs
    panels: list[Panel] = []
    columns = []
    for first, channels in _panel_channels(problem, lanes, width):
        data_at = problem.data.offset("C", first // outputs * inputs)
        panels.append(Panel(data_at, len(panels) * problem.taps * inputs * width, first))
        columns.append(channel_columns(problem.out, first, channels, lanes, tables))
    kernel = group_lanes(problem.tile_type(schedule), arithmetic_of(problem), inputs, outputs)
    packing = GroupPacking(
        tuple(panel.channel for panel in panels), width, problem.encoding.pack, problem.encoding.weight
    )
    return sweep_plan(problem, schedule, Sweep(kernel, packing, panels, columns, [(1, inputs)], inputs, False), tables)


def _panel_channels(problem: Problem, lanes: int, width: int) -> Iterator[tuple[int, range]]:
    """Each panel's first output channel, and those that it stores."""
    total, block = problem.groups * problem.group_outputs, problem.data.block("C")
    # A partial block has room for whole vectors, whose spare lanes are read but not stored.
    whole = round_up(total, lanes) if block else total - total % lanes
    run = block * problem.group_outputs // problem.group_inputs if block else whole
    for start in range(0, whole, run):
        for first in range(start, min(start + run, whole), width):
            yield first, range(first, min(first + width, start + run, whole, total))
    if whole < total:
        yield total - lanes, range(whole, total)  # moved back, so that it reads nothing past the last channel
