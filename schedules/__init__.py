"""Tiles and blocking as plain data, and the cost model that chooses them."""

from topi.schedules.conv import ChannelLanes, PixelLanes, Schedule
from topi.schedules.tiles import Tile

__all__ = ["ChannelLanes", "PixelLanes", "Schedule", "Tile"]
