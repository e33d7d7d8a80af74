"""Compile the kernels of a model, of one call, or of the usual convolutions ahead of time, as for a container image."""

import argparse
import itertools
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import topi
from topi.cli.common import Report, add_build_options, build_model, shape
from topi.cli.layer import TYPICAL, add_layer_arguments, describes_a_layer, given_layer, typical_layer
from topi.host.progress import with_progress

# With `TYPICAL`, these reach the tiles and windows that the cost model gives most networks' layers.
_OTHERS = [
    *[(3, 32, 224, 3, 2, 1), (128, 128, 28, 3, 1, 1), (256, 256, 14, 3, 1, 1), (512, 512, 7, 3, 1, 1)],
    *[(16, 96, 112, 1, 1, 1), (144, 24, 56, 1, 1, 1), (256, 512, 56, 1, 2, 1), (512, 2048, 7, 1, 1, 1)],
    *[(96, 96, 112, 3, 2, 96), (384, 384, 14, 3, 1, 384), (576, 576, 14, 3, 2, 576), (256, 256, 28, 3, 1, 32)],
]


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, extents = text.rpartition("=")
    return name, shape(extents)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_layer_arguments(parser, optional=True, or_files="|MODEL.onnx")
    text = "the shape of a model's input that has unknown extents; default: the usual sizes"
    parser.add_argument("--shape", type=_named_shape, action="append", default=[], metavar="[NAME=]SHAPE", help=text)
    add_build_options(parser)


def _usual_inputs(declared: dict[str, Any]) -> list[Mapping[str, tuple[int, ...]]]:
    """Return the inputs' shapes for each of the classes of sizes that most programs stay within."""
    from topi.graph.usual_sizes import COMMON_SIZES, shapes_with

    return list({repr(each): each for each in (shapes_with(declared, *size) for size in COMMON_SIZES)}.values())


def _model_calls(arguments: argparse.Namespace) -> list[Callable[[], Any]]:
    import numpy as np

    from topi.host.capacity import check_room

    model = build_model(topi.graph.from_onnx(Path(arguments.op)), arguments)
    given, variables = dict(arguments.shape), model.inputs
    if "" in given and len(variables) == 1:  # The only input needs no name.
        given[next(iter(variables))] = given.pop("")
    if unknown := [name for name in given if name not in variables]:
        raise ValueError(f"--shape names {unknown[0]!r}, but the inputs are {', '.join(map(repr, variables))}")
    tries, errors = _usual_inputs({name: given.get(name, each.shape) for name, each in variables.items()}), []
    tries = tries[:1] if given else tries

    def run_on(shapes: Mapping[str, tuple[int, ...]]) -> None:
        for name, extents in shapes.items():
            check_room(f"input {name!r}", extents, variables[name].dtype)
        try:
            model.run({name: np.ones(extents, variables[name].dtype) for name, extents in shapes.items()})
        except ValueError as error:  # A model need not take every class of sizes.
            errors.append(error)
        if len(errors) == len(tries):
            raise ValueError(f"{errors[0]}; give shapes that it can take with --shape NAME=SHAPE")

    return [partial(run_on, shapes) for shapes in tries]


def _calls(arguments: argparse.Namespace) -> list[Callable[[], Any]]:
    if arguments.op and (arguments.op.lower().endswith(".onnx") or Path(arguments.op).is_file()):
        return _model_calls(arguments)
    if arguments.shape or (describes_a_layer(arguments) and arguments.layout):
        raise ValueError("--shape and --layout describe a model; an operator takes --data and -a data_layout=NHWC")
    if arguments.precision != "default":
        raise ValueError(f"--precision describes a model; an operator takes -a precision={arguments.precision}")
    if describes_a_layer(arguments):
        layers = [given_layer(arguments)]
    else:
        layouts = [arguments.layout] if arguments.layout else ["NHWC", "NCHW"]
        forms = [(layout, "OIHW") for layout in layouts] + [("NHWC", "HWIO")] * ("NHWC" in layouts)
        kinds = itertools.product([*TYPICAL.values(), *_OTHERS], forms, [None, "relu"])
        dtype = arguments.dtype or "float32"
        layers = [typical_layer(sizes, data, dtype, weight, activation=last) for sizes, (data, weight), last in kinds]
    return [layer.runner(prepared) for layer in layers for prepared in (True, False)]


def run(arguments: argparse.Namespace) -> Report:
    from topi.runtime import cache, cpu_settings, pool

    cpu_settings.check_executable()
    if not cache.is_writable():
        raise OSError(f"{cache.cache_root()} cannot be written; set TOPI_CACHE_DIR to a directory that can")
    before = cache.stored_files()
    for call in with_progress([*_calls(arguments), pool.worker], "compiling"):  # A host with one CPU starts no worker.
        call()
    files = [path for path in cache.stored_files() if path.parent == cache.build_folder()]
    compiled = sum(path not in before for path in files)
    text = f"compiled {compiled} kernels; {cache.cache_root()} now holds {len(files)} for {topi.Target()} on this CPU"
    return text, {"path": str(cache.cache_root()), "compiled": compiled, "kernels": len(files)}
