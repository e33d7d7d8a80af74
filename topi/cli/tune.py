"""Measure the implementations and schedules of a convolution or dense, and record the fastest."""

import argparse
from typing import Any

import topi
from topi.cli.common import Report, add_threads
from topi.cli.layer import add_layer_arguments, given_layer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_layer_arguments(parser)
    parser.add_argument("--seconds", type=float, default=4, help="to spend on schedules; default: 4")
    add_threads(parser)


def _described(trial: Any) -> dict[str, Any]:
    from topi.schedules.records import described

    return {"implementation": trial.implementation, "schedule": described(trial.schedule), "seconds": trial.seconds}


def run(arguments: argparse.Namespace) -> Report:
    from topi.core.conv_attributes import conv_kind

    conv_kind(arguments.op)
    layer = given_layer(arguments)
    found = topi.tune(layer.op, *layer.operands, **{"seconds": arguments.seconds, **layer.attrs})
    pairs = zip(found.winners, found.untuned, strict=True)
    calls = [
        {"prepared": winner.prepared, **_described(winner), "untuned": _described(untuned)} for winner, untuned in pairs
    ]
    return Report(str(found), {"records": found.path and str(found.path), "winners": calls})
