"""Tiles and blocking as plain data, and the cost model that chooses them."""

from topi.schedules.amx import AmxBlocks
from topi.schedules.conv import ChannelLanes, GroupLanes, PixelLanes, Schedule, SlidingRows
from topi.schedules.depthwise import DepthwiseDots, DepthwisePlanes, DepthwiseRuns
from topi.schedules.filters import FilterRows, OverlapSave, RunningSums, SeparableFilter
from topi.schedules.group_words import GroupWords
from topi.schedules.matrices import MatrixDots, MatrixPanels
from topi.schedules.pairs import PairedChannels
from topi.schedules.pixel_runs import PixelRuns
from topi.schedules.scaled import ScaledInt16
from topi.schedules.spatial_pack import SpatialPack
from topi.schedules.tiles import Tile
from topi.schedules.winograd import Winograd, WinogradInt8, WinogradInt16

__all__ = [
    "AmxBlocks",
    "ChannelLanes",
    "DepthwiseDots",
    "DepthwisePlanes",
    "DepthwiseRuns",
    "FilterRows",
    "GroupLanes",
    "GroupWords",
    "MatrixDots",
    "MatrixPanels",
    "OverlapSave",
    "PairedChannels",
    "PixelLanes",
    "PixelRuns",
    "RunningSums",
    "ScaledInt16",
    "Schedule",
    "SeparableFilter",
    "SlidingRows",
    "SpatialPack",
    "Tile",
    "Winograd",
    "WinogradInt8",
    "WinogradInt16",
]
