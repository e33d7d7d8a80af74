"""The register tiles and cost constants of portable code. Nothing here has been fitted to this target."""

from topi.schedules.tiles import CpuModel, Tile

# The tiles assume only 16 registers of 16 bytes, and follow the rules in x86.py.
PORTABLE = CpuModel(
    channel_tile=Tile(6, 2, 16),
    wide_tile=Tile(4, 3, 16),
    slim_tile=Tile(6, 2, 16),
    narrow_tile=Tile(8, 1, 16),
    row_tile=Tile(1, 8, 16),
    shuffle_tile=Tile(4, 2, 16),
    dot_tile=Tile(3, 4, 16),
    packed_tile=Tile(4, 2, 16),
    paired_tiles=(),
    pixel_tiles=(Tile(1, 8, 16), Tile(2, 4, 16), Tile(4, 2, 16)),
    chunk_bytes=36 << 10,  # Half of AVX2's, as the tile is half as wide: the weights that stay in cache during a strip.
    block_bytes=128 << 10,  # From x86: half of L2.
    l1_bytes=32 << 10,  # From x86: a core's L1 data cache.
    l2_bytes=256 << 10,  # Assumed: a small core's share of L2.
    l3_bytes=18 << 20,  # From x86: the part of the shared L3 cache that one layer's weights can count on.
    fma_latency=4,  # From x86: the cycles before a multiply-add's result can be used.
    fmas_per_cycle=2,  # From x86: the vector multiply-adds that start in a cycle.
    loads_per_cycle=2,  # From x86: the vector loads that start in a cycle.
    row_cycles=0,  # From x86: what each row of a tile adds to a step of Winograd's product.
    launch_cycles=8000,  # From x86: the fixed cost of one more pass over an array, such as packing or staging.
    item_cycles=50_000,  # From x86: the length of a work item that hides its set-up, and still balances the threads.
    copy_cycles_per_byte=0.1,  # From x86: copying contiguous memory.
    transpose_cycles_per_byte=0.25,  # From x86: changing the layout, a square of vectors at a time.
    gather_cycles=1.5,  # From x86: moving one element alone, from or to a strided address.
    l3_bytes_per_cycle=8,  # From x86: streaming weights from L3.
    memory_bytes_per_cycle=4,  # From x86: streaming weights from memory.
)

MODELS = {"generic": PORTABLE}
