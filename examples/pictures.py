"""What the examples share: reading a picture, and the weights of timm/resnet18.a1_in1k (Apache-2.0)."""

import sys
from pathlib import Path

import numpy as np

try:
    from huggingface_hub import hf_hub_download
    from PIL import Image, ImageOps
    from safetensors import SafetensorError
    from safetensors.numpy import load_file
    from skimage import data as samples
except ImportError as error:
    sys.exit(f'{error}; install what the examples need with: pip install ".[examples]"')

MODEL = "timm/resnet18.a1_in1k"
# ImageNet's channel statistics, which the model was trained with.
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
READING_ERRORS = (OSError, SafetensorError, Image.DecompressionBombError)


def open_picture(path: Path | None, sample: str) -> Image.Image:
    """In RGB. Without a path, it is the photograph of that name in scikit-image."""
    picture = Image.fromarray(getattr(samples, sample)()) if path is None else ImageOps.exif_transpose(Image.open(path))
    if picture.mode.startswith("I;16"):  # converting 16-bit grey straight to RGB would clip it to white
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return picture.convert("RGB")


def normalised(picture: Image.Image) -> np.ndarray:
    """(1, height, width, 3)"""
    return (np.asarray(picture, np.float32)[np.newaxis] / 255 - MEAN) / STD


def read_weights(path: Path | None) -> dict[str, np.ndarray]:
    """From a local file, or else from Hugging Face."""
    return load_file(path or hf_hub_download(MODEL, "model.safetensors"))
