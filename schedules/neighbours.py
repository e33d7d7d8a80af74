"""The schedules that the tuner tries next to a good one."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

from topi.core.workload import Workload
from topi.schedules import winograd
from topi.schedules.conv import ChannelLanes, PixelLanes, Schedule
from topi.schedules.matrices import MatrixPanels
from topi.schedules.tiles import vector_unit


def reblockings(schedule: Schedule) -> Iterator[Schedule]:
    """With one field flipped, doubled or halved. Some may not fit the workload."""
    for field in reversed(fields(schedule)):
        value = getattr(schedule, field.name)
        if field.type is bool or (field.type is int and field.name != "size"):
            for other in [not value] if field.type is bool else {min(2 * value, 1 << 20), (value + 1) // 2} - {value}:
                change: Any = {field.name: other}
                yield replace(schedule, **change)


def retilings(schedule: Schedule, workload: Workload) -> Iterator[Schedule]:
    """Each of these compiles a kernel."""
    tiles: Any = ()
    if isinstance(schedule, PixelLanes):
        tiles = vector_unit(workload.target).pixel_tiles
    elif isinstance(schedule, (ChannelLanes, MatrixPanels, winograd.Winograd)):
        tiles = winograd.tiles(workload)
    return (replace(schedule, tile=tile) for tile in tiles if tile != schedule.tile)
