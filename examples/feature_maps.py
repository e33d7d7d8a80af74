"""Runs the first convolution of ResNet-18 on a picture, and saves its 64 feature maps as one PNG.

Needs the `examples` extra. The weights are those of timm/resnet18.a1_in1k (Apache-2.0), fetched from
Hugging Face. The default picture is scikit-image's photograph of the astronaut Eileen Collins (NASA,
public domain).
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from pictures import READING_ERRORS, Image, normalised, open_picture, read_weights

import topi

LONGEST_SIDE = 448
GRID = 8


def contact_sheet(maps: np.ndarray) -> Image.Image:
    """Each of the (64, height, width) maps in a cell of a grid: grey is 0, at a scale of its own."""
    scales = np.quantile(np.abs(maps), 0.99, axis=(1, 2), keepdims=True)
    greys = np.clip(128 + 127 * maps / np.maximum(scales, np.finfo(np.float32).tiny), 0, 255).astype(np.uint8)
    cells = np.pad(greys, [(0, 0), (1, 1), (1, 1)])
    _, height, width = cells.shape
    return Image.fromarray(cells.reshape(GRID, GRID, height, width).swapaxes(1, 2).reshape(GRID * height, -1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, help="default: a sample photograph")
    parser.add_argument("-o", "--output", type=Path, default=Path("feature_maps.png"), help="default: %(default)s")
    parser.add_argument("--weights", type=Path, help="a local model.safetensors, in place of the download")
    parser.add_argument("--force", action="store_true", help="replace the output if it exists")
    args = parser.parse_args()
    if args.output.exists() and not args.force:
        parser.error(f"{args.output} exists; choose another with --output, or pass --force")
    try:
        photograph = open_picture(args.picture, "astronaut")
        photograph.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        picture, weight = normalised(photograph), read_weights(args.weights)["conv1.weight"]
        attrs = {"strides": 2, "padding": 3, "data_layout": "NHWC", "kernel_layout": "OIHW", "out_layout": "NCHW"}
        conv1 = topi.prepare("conv2d", weight, **attrs)
        maps = conv1(picture)[0]
        contact_sheet(maps).save(args.output, "PNG")
    except READING_ERRORS as error:
        sys.exit(f"{parser.prog}: {error}")
    print(f"{conv1.explain(picture).chosen.name} made {maps.shape} feature maps; saved {args.output}")


if __name__ == "__main__":
    main()
