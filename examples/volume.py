"""Blurs a volume that lies in a file, a chunk at a time, with Dask's `map_overlap`. Needs the `dask` extra.

Neither the volume nor the result has to fit in memory. topi releases the GIL, so Dask's threads filter chunks at once.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np

import topi

try:
    import dask.array as da
except ImportError as error:
    sys.exit(f'{error}; in a clone, run: pip install -e ".[dask]"')

TRUNCATE = 4  # The Gaussian reaches this many sigmas, so each chunk needs that much of its neighbours.


def blurred(volume: da.Array, sigma: float) -> da.Array:
    """At the volume's own faces a chunk has no neighbour, and topi reflects it as it would the whole."""
    depth = [min(int(TRUNCATE * sigma + 0.5), size) for size in volume.shape]
    blur = partial(topi.ndimage.gaussian_filter, sigma=sigma, truncate=TRUNCATE, output=np.float32)
    return volume.map_overlap(blur, tuple(depth), "none", dtype=np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("volume", type=Path, nargs="?", help="a .npy file; the default is noise")
    parser.add_argument("-o", "--output", type=Path, default=Path("blurred.npy"), help="default: %(default)s")
    parser.add_argument("--sigma", type=float, default=2, help="default: %(default)s")
    parser.add_argument("--chunk", type=int, default=128, help="the side of a chunk; default: %(default)s")
    args = parser.parse_args()
    if args.output.exists():
        parser.error(f"{args.output} exists; name another file with -o")
    if args.chunk < 1 or not 0 <= args.sigma < np.inf:
        parser.error("--chunk must be at least 1, and --sigma must not be negative")
    try:
        if args.volume:
            volume = da.from_array(np.lib.format.open_memmap(args.volume, "r"), chunks=args.chunk, name=False)
        else:
            volume = da.random.default_rng(0).random((200, 256, 320), dtype=np.float32, chunks=args.chunk)
        result = blurred(volume, args.sigma)
        topi.ndimage.gaussian_filter(
            np.zeros(1, volume.dtype), 1, output=np.float32
        )  # This refuses a wrong type early.
        out = np.lib.format.open_memmap(args.output, "w+", result.dtype, result.shape)
    except (OSError, ValueError, RuntimeError) as error:
        parser.error(str(error))
    topi.set_num_threads(1)  # Dask supplies the parallelism.
    da.store(result, out, lock=False)
    out.flush()
    print(f"wrote a volume of shape {out.shape} to {args.output}, from {result.npartitions} chunks")


if __name__ == "__main__":
    main()
