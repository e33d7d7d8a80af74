"""The register tiles and cost constants of Arm's NEON. Nothing here has been measured on an Arm core."""

from topi.schedules.tiles import CpuModel, Tile

# NEON has 32 registers of 16 bytes. The tiles follow the rules in x86.py, and also leave a register for each row,
# whose lanes are the scalars of four steps. A 6x4 tile would just fit, but LLVM then spills on some cores.
NEON = CpuModel(
    channel_tile=Tile(5, 4, 16),
    wide_tile=Tile(4, 6, 16),
    slim_tile=Tile(8, 2, 16),
    narrow_tile=Tile(8, 1, 16),
    row_tile=Tile(1, 8, 16),
    shuffle_tile=Tile(4, 4, 16),
    dot_tile=Tile(6, 4, 16),
    packed_tile=Tile(8, 3, 16),
    paired_tiles=(),
    pixel_tiles=(Tile(1, 8, 16), Tile(2, 8, 16), Tile(4, 6, 16)),
    chunk_bytes=72 << 10,  # From AVX2, whose tile is as wide: the weights that stay in cache during a strip.
    block_bytes=256 << 10,  # From x86: half of L2.
    l1_bytes=32 << 10,  # From x86: a core's L1 data cache.
    l2_bytes=512 << 10,  # Assumed: a core's share of L2, on the smaller CPUs.
    l3_bytes=18 << 20,  # From x86: the part of the shared L3 cache that one layer's weights can count on.
    fma_latency=4,  # From x86: the cycles before a multiply-add's result can be used.
    fmas_per_cycle=2,  # From x86: the vector multiply-adds that start in a cycle.
    loads_per_cycle=2,  # From x86: the vector loads that start in a cycle.
    row_cycles=0.17,  # Modelled for a Neoverse N1: what each row of a tile adds to a step of Winograd's product.
    launch_cycles=8000,  # From x86: the fixed cost of one more pass over an array, such as packing or staging.
    item_cycles=50_000,  # From x86: the length of a work item that hides its set-up, and still balances the threads.
    copy_cycles_per_byte=0.1,  # From x86: copying contiguous memory.
    transpose_cycles_per_byte=0.25,  # From x86: changing the layout, a square of vectors at a time.
    gather_cycles=1.5,  # From x86: moving one element alone, from or to a strided address.
    l3_bytes_per_cycle=8,  # From x86: streaming weights from L3.
    memory_bytes_per_cycle=4,  # From x86: streaming weights from memory.
)

MODELS = {"arm-neon-i8mm": NEON, "arm-neon-dot": NEON, "arm-neon": NEON}
