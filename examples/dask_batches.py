"""Maps a small network over a large batch, a chunk at a time, on a Dask cluster. Needs the `dask` extra.

Each worker gets the model's pickle and plans it for its own CPU. A prepared operator goes the same way.
"""

import argparse
import sys
from collections.abc import Callable

import numpy as np

import topi
from topi import graph

try:
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster
except ImportError as error:
    sys.exit(f'{error}; in a clone, run: pip install -e ".[dask]"')

IMAGE = (32, 32, 3)


def local_cluster() -> LocalCluster:
    """Two processes on loopback. Dask supplies the parallelism, so each of topi's calls takes one thread."""
    return LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, env={"TOPI_NUM_THREADS": "1"}
    )


def _apply(chunk: np.ndarray, operator: Callable[..., np.ndarray]) -> np.ndarray:
    return operator(x=chunk) if isinstance(operator, graph.Model) else operator(chunk)


def map_batches(operator: Callable[..., np.ndarray], images: da.Array) -> da.Array:
    """`operator` is prepared, or is a model of `x` with an unknown batch. `images` is chunked along the batch alone."""
    empty = _apply(np.empty((0, *images.shape[1:]), images.dtype), operator)
    return da.map_blocks(
        _apply,
        images,
        dask.delayed(operator),  # sent once to each worker, not with every chunk
        chunks=(images.chunks[0], *empty.shape[1:]),
        drop_axis=range(1, images.ndim),
        new_axis=range(1, empty.ndim),
        meta=empty,
    )


def network() -> graph.Model:
    rng, y = np.random.default_rng(0), graph.var("x", (None, *IMAGE))
    for inputs, outputs in [(3, 32), (32, 64)]:
        weight = rng.standard_normal((3, 3, inputs, outputs), np.float32) / inputs
        y = graph.relu(graph.conv2d(y, weight, strides=2, padding=1, data_layout="NHWC"))
    return graph.build(graph.mean(y, (1, 2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=4096, help="default: %(default)s")
    parser.add_argument("--chunk", type=int, default=256, help="images in a task; default: %(default)s")
    args = parser.parse_args()
    if min(args.images, args.chunk) < 1:
        parser.error("--images and --chunk must be at least 1")
    images = da.random.default_rng(0).random((args.images, *IMAGE), dtype=np.float32, chunks=(args.chunk, *IMAGE))
    with local_cluster() as cluster, Client(cluster):
        features = map_batches(network(), images).compute()
    print(f"features of shape {features.shape}, from {images.numblocks[0]} chunks, with topi {topi.__version__}")


if __name__ == "__main__":
    main()
