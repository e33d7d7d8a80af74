"""The plan of a filter by FFT, and the direct sums for the blocks that the FFT refuses."""

import dataclasses
import math

import numpy as np
from numpy.lib.stride_tricks import as_strided

from topi.core.arrays import Array
from topi.core.attributes import ceil_div
from topi.core.filtering import FilterWorkload
from topi.kernels.common.scratch import scratch_offsets
from topi.kernels.filter import fft, rows_plan
from topi.kernels.filter.lines import AxisPlan, Types
from topi.kernels.filter.overlap_save import Cut, Plan, overlap_save, spectrum, spectrum_start
from topi.kernels.filter.weights import Run, Weights, constants_of
from topi.runtime.memory import Tables, aligned_empty
from topi.runtime.threads import Job
from topi.schedules.cost import filters as cost
from topi.schedules.filters import OverlapSave
from topi.schedules.tiles import staggered

# float64's error is far below a half while the magnitudes of a sum's terms add up to less than this.
_EXACT_SUMS = 2.0**44


def largest_data(workload: FilterWorkload, window: Array, dtype: np.dtype, size: int) -> float:
    """Return the magnitude up to which transforms of this size cannot overflow, and give integers exactly."""
    total = max(1, float(np.abs(window).sum(dtype=float)))
    return (_EXACT_SUMS if workload.dtype.kind == "i" else float(np.finfo(dtype).max) / 4 / size) / total


def _fold_twiddles(rows: int, columns: int, lanes: int) -> Array:
    """Return the factors between the two transforms of a folded row, as a sequence of strips."""
    turns = -2j * np.pi * fft.frequencies(rows).reshape(-1, 1, lanes) / (rows * columns)
    coarse, fine = (np.exp(turns * steps[:, np.newaxis]) for steps in (np.arange(0, columns, lanes), np.arange(lanes)))
    factors = coarse[:, :, np.newaxis] * fine[:, np.newaxis]  # This takes far fewer exponentials.
    return np.stack([factors.real, factors.imag], axis=-2)


class OverlapSavePlan:
    def __init__(self, workload: FilterWorkload, schedule: OverlapSave) -> None:
        self._workload, tables = workload, Tables()
        self._types = types = Types.of(workload, schedule.sums_type(workload), schedule.tile.vector_bytes)
        self._axes, self._sizes = zip(*schedule.block(workload), strict=True)
        *others, length = self._sizes
        is_folded = math.prod(others) == 1
        columns = max(types.lanes, 1 << (length.bit_length() - 1) // 2) if is_folded else length
        rows = math.prod(self._sizes) // columns
        self._shape = rows, columns, staggered(2 * columns * types.sums.itemsize // 4) * 4 // types.sums.itemsize
        self._cuts = [
            Cut(size, size - axis.taps + 1, ceil_div(axis.out_size, size - axis.taps + 1))
            for axis, size in zip(self._axes, self._sizes, strict=True)
        ]
        column_passes = fft.passes_of([rows] if is_folded else others, types.sums, tables)
        row_passes = fft.passes_of([columns], types.sums, tables)
        offsets, scratch_bytes = scratch_offsets(
            matrix_at=rows * self._shape[2] * types.sums.itemsize, strip_at=2 * columns * schedule.tile.vector_bytes
        )
        plan = Plan(
            axes=tables.add([AxisPlan.of(axis, tables) for axis in self._axes[::-1]]),
            cuts=tables.add(self._cuts[::-1]),
            axis_count=len(self._axes),
            image_blocks=math.prod(cut.blocks for cut in self._cuts[-len(workload.roles.filtered) :]),
            rows=rows,
            columns=columns,
            pitch=self._shape[2],
            fold=columns if is_folded else 0,
            fold_twiddles=tables.add(_fold_twiddles(rows, columns, types.lanes), types.sums) if is_folded else 0,
            column_passes=tables.add(column_passes),
            column_pass_count=len(column_passes),
            row_passes=tables.add(row_passes),
            row_pass_count=len(row_passes),
            **offsets,
        )
        self._image_blocks, self._image_items = plan.image_blocks, ceil_div(plan.image_blocks, 2)
        self._items = math.prod(cut.blocks for cut in self._cuts) // self._image_blocks * self._image_items
        self._spectrum = Job(spectrum(types.sums, types.lanes), plan, tables, 1, 0)
        cycles = cost.fft_cycles(workload, schedule)
        self._job = Job(overlap_save(types), plan, tables, self._items, cycles, scratch_bytes)

    def _packed(self, weights: Weights) -> Array:
        (rows, columns, pitch), dtype = self._shape, self._types.sums
        window = weights.window(self._axes).astype(float)
        block = np.zeros(self._sizes, dtype)
        block[tuple(map(slice, window.shape))] = window / block.size
        matrix = aligned_empty((rows, pitch), dtype)
        matrix[:, :columns], matrix[:, columns:] = block.reshape(rows, columns), 0
        packed = aligned_empty((spectrum_start(dtype) + 2 * block.size,), dtype)
        self._spectrum.run(matrix, packed[spectrum_start(dtype) :])
        nudge = 0.5 if self._workload.dtype.kind == "i" else None
        constants = constants_of(
            self._workload, weights, nudge, largest_data(self._workload, window, dtype, block.size)
        )
        packed[: len(constants)] = constants
        return packed

    def _sum_directly(self, weights: Weights, data: Array, out: Array, block: int) -> None:
        """Compute one block with a direct kernel, which takes a NaN only to the outputs that tap it."""
        cropped, out_at = {}, 0
        indices = np.unravel_index(block, [cut.blocks for cut in self._cuts])
        for axis, cut, index in zip(self._axes, self._cuts, map(int, indices), strict=True):
            cropped[axis] = axis.cropped(range(axis.out_size)[index * cut.outputs :][: cut.outputs])
            out_at += index * cut.outputs * axis.out_step
        workload = dataclasses.replace(self._workload, axes=tuple(cropped[axis] for axis in self._workload.axes))
        corner = as_strided(out, (2, 1), (out_at * out.itemsize, 0))[1]
        rows_plan.plan(workload, cost.without_fft(workload))(weights)(data, corner)

    def bind(self, weights: Weights) -> Run:
        packed = self._packed(weights)

        def run(data: Array, out: Array) -> None:
            refused = np.zeros(self._items, bool)
            self._job.run(data, packed, out, refused)
            for item in refused.nonzero()[0].tolist():
                image, pair = divmod(item, self._image_items)
                for block in range(self._image_blocks)[2 * pair : 2 * pair + 2]:
                    self._sum_directly(weights, data, out, image * self._image_blocks + block)

        return run
