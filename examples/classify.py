"""Classifies a photograph with ResNet-18, written as a topi graph. It needs no PyTorch.

Needs the `examples` extra, and fetches the weights from Hugging Face. The default picture is
scikit-image's cat, Chelsea (Stefan van der Walt, CC0). The names of ImageNet's classes are fetched
from the configuration of microsoft/resnet-50.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from pictures import READING_ERRORS, Image, ImageOps, hf_hub_download, normalised, open_picture, read_weights

import topi
from topi import graph

SIDE, CROP = 224, 0.95


def resnet18(weights: dict[str, np.ndarray]) -> graph.Expr:
    def layer(x: graph.Expr, conv: str, norm: str, stride: int = 1) -> graph.Expr:
        weight = weights[f"{conv}.weight"]
        x = graph.conv2d(
            x, weight, strides=stride, padding=weight.shape[-1] // 2, data_layout="NHWC", kernel_layout="OIHW"
        )
        vectors = [weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")]
        return graph.batch_norm(x, *vectors, layout="NHWC")

    x = graph.relu(layer(graph.var("picture", (None, None, None, 3)), "conv1", "bn1", 2))
    x = graph.max_pool2d(x, 3, strides=2, padding=1, layout="NHWC")
    for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        y = layer(graph.relu(layer(x, f"{block}.conv1", f"{block}.bn1", stride)), f"{block}.conv2", f"{block}.bn2")
        x = graph.relu(y + (layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if stride > 1 else x))
    return graph.dense(graph.mean(x, (1, 2)), weights["fc.weight"], weights["fc.bias"])


def read_picture(path: Path | None) -> np.ndarray:
    """The middle of the picture, as the model was evaluated on."""
    square = ImageOps.fit(open_picture(path, "chelsea"), (SIDE, SIDE), Image.Resampling.BICUBIC, bleed=(1 - CROP) / 2)
    return normalised(square)


def class_names() -> dict[str, str]:
    try:
        return json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_bytes())["id2label"]
    except OSError:  # the numbers will do
        return {}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, help="default: a photograph of a cat")
    parser.add_argument("--weights", type=Path, help="a local model.safetensors, in place of the download")
    args = parser.parse_args(argv)
    try:
        picture, model = read_picture(args.picture), graph.build(resnet18(read_weights(args.weights)))
    except KeyError as error:
        sys.exit(f"{parser.prog}: the weights lack {error}, so they are not ResNet-18's")
    except (*READING_ERRORS, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")
    names = class_names()
    chances = topi.softmax(model(picture=picture)[0])
    for index in np.argsort(-chances)[:5]:
        print(f"{chances[index]:6.1%}  class {index}  {names.get(str(index), '')}".rstrip())


if __name__ == "__main__":
    main()
