"""Runs the first convolution of ResNet-18 on a picture, and saves its 64 feature maps as one PNG.

Needs the `examples` extra. The weights are those of timm/resnet18.a1_in1k (Apache-2.0), fetched from
Hugging Face. The default picture is scikit-image's photograph of the astronaut Eileen Collins (NASA,
public domain).
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import topi

try:
    from huggingface_hub import hf_hub_download
    from PIL import Image, ImageOps
    from safetensors import SafetensorError, safe_open
    from skimage.data import astronaut
except ImportError as error:
    sys.exit(f'{error}; install what the example needs with: pip install ".[examples]"')

MODEL = "timm/resnet18.a1_in1k"
# ImageNet's channel statistics, which the model was trained with.
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
LONGEST_SIDE = 448
GRID = 8


def read_picture(path: Path | None) -> np.ndarray:
    """(1, height, width, 3), normalised."""
    picture = Image.fromarray(astronaut()) if path is None else ImageOps.exif_transpose(Image.open(path))
    if picture.mode.startswith("I;16"):  # converting 16-bit grey straight to RGB would clip it to white
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    picture = picture.convert("RGB")
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return (np.asarray(picture, np.float32)[np.newaxis] / 255 - MEAN) / STD


def read_weight(path: Path | None) -> np.ndarray:
    with safe_open(path or hf_hub_download(MODEL, "model.safetensors"), "numpy") as tensors:
        return tensors.get_tensor("conv1.weight")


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
        picture, weight = read_picture(args.picture), read_weight(args.weights)
        attrs = {"strides": 2, "padding": 3, "data_layout": "NHWC", "kernel_layout": "OIHW", "out_layout": "NCHW"}
        conv1 = topi.prepare("conv2d", weight, **attrs)
        maps = conv1(picture)[0]
        contact_sheet(maps).save(args.output, "PNG")
    except (OSError, SafetensorError, Image.DecompressionBombError) as error:
        sys.exit(f"{parser.prog}: {error}")
    print(f"{conv1.explain(picture).chosen.name} made {maps.shape} feature maps; saved {args.output}")


if __name__ == "__main__":
    main()
