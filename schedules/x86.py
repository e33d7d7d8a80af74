"""The register tiles and cost constants of x86. `Tile(rows, vectors, vector_bytes)` is a block of accumulators.

A "nominal" figure describes common x86 cores. A "fitted" one was set while the benchmarks ran on an AMD EPYC (Zen 3,
AVX2). AVX-512 shares the fitted figures: it was benchmarked with them on an Intel Xeon (Ice Lake), and not refitted.
AMD's cores with AVX-512 have a few figures of their own.
"""

from topi.schedules.tiles import CpuModel, Tile

# A tile needs 8 accumulators to hide the latency of two FMA units, registers for its shorter side, and at most one
# load for each FMA. Each row of pixels also takes a general register, which limits the rows to 6 or 8.
AVX2 = CpuModel(
    channel_tile=Tile(6, 2, 32),
    wide_tile=Tile(4, 3, 32),
    slim_tile=Tile(6, 2, 32),
    narrow_tile=Tile(8, 1, 32),
    row_tile=Tile(1, 8, 32),
    shuffle_tile=Tile(4, 2, 32),
    dot_tile=Tile(3, 4, 32),
    packed_tile=Tile(8, 1, 32),
    paired_tiles=(Tile(8, 1, 32), Tile(6, 2, 32), Tile(3, 4, 32)),
    pixel_tiles=(Tile(1, 8, 32), Tile(2, 6, 32), Tile(3, 4, 32), Tile(4, 3, 32), Tile(6, 2, 32)),
    chunk_bytes=72 << 10,  # Fitted: the weights of 128 input channels of a 3x3 kernel, one tile wide.
    block_bytes=256 << 10,  # Fitted: a block of Winograd's squares takes half of L2.
    l1_bytes=32 << 10,  # Nominal: a core's L1 data cache.
    l2_bytes=512 << 10,  # Nominal: a core's L2 cache, as on Zen 3.
    l3_bytes=18 << 20,  # Fitted: the part of the shared L3 cache that one layer's weights can count on.
    fma_latency=4,  # Nominal: the cycles before a multiply-add's result can be used.
    fmas_per_cycle=2,  # Nominal: the vector multiply-adds that start in a cycle.
    loads_per_cycle=2,  # Nominal: the vector loads that start in a cycle.
    row_cycles=0,  # Nominal: what each row of a tile adds to a step of Winograd's product.
    launch_cycles=8000,  # Fitted: the fixed cost of one more pass over an array, such as packing or staging.
    item_cycles=50_000,  # Fitted: a work item of about 15 µs hides its set-up, and still balances the threads.
    copy_cycles_per_byte=0.1,  # Fitted: copying contiguous memory.
    transpose_cycles_per_byte=0.25,  # Fitted: changing the layout, a square of vectors at a time.
    gather_cycles=1.5,  # Fitted: moving one element alone, from or to a strided address.
    l3_bytes_per_cycle=8,  # Fitted: streaming weights from L3.
    memory_bytes_per_cycle=4,  # Fitted: streaming weights from memory.
)

AVX512 = AVX2._replace(
    channel_tile=Tile(6, 4, 64),
    wide_tile=Tile(4, 6, 64),
    slim_tile=Tile(8, 2, 64),
    narrow_tile=Tile(8, 1, 64),
    row_tile=Tile(1, 8, 64),
    shuffle_tile=Tile(4, 4, 64),
    dot_tile=Tile(6, 4, 64),
    paired_tiles=(Tile(8, 1, 64), Tile(8, 2, 64), Tile(6, 4, 64)),
    pixel_tiles=(Tile(1, 8, 64), Tile(2, 6, 64), Tile(4, 4, 64), Tile(6, 4, 64)),
    chunk_bytes=144 << 10,  # Twice AVX2's, as L2 is: the weights of 64 input channels of a 3x3 kernel.
    block_bytes=512 << 10,  # Twice AVX2's, for the same reason.
    l2_bytes=1024 << 10,  # Nominal: a core's L2 cache, on the smaller CPUs that have AVX-512.
)

AVX512_ON_ZEN = AVX512._replace(
    fmas_per_cycle=1,  # Nominal: Zen 4 takes a vector of 64 bytes in two halves.
    loads_per_cycle=1,
    block_bytes=128 << 10,  # Fitted on Zen 4, as the next three are.
    l3_bytes_per_cycle=32,
    memory_bytes_per_cycle=8,
    wide_shuffle_cycles=0.6,
)

# Zen 5 multiplies twice as fast, so a cycle of this model is half of a real one, and fetching weights counts for more.
# The rates were fitted on whole networks, whose layers push each other's weights out of L3.
AVX512_ON_ZEN5 = AVX512_ON_ZEN._replace(l3_bytes_per_cycle=4, memory_bytes_per_cycle=2)

MODELS = {
    **dict.fromkeys(["x86-avx512-amx", "x86-avx512-vnni", "x86-avx512"], AVX512),
    **dict.fromkeys(["x86-avx2-vnni", "x86-avx2"], AVX2),
}
