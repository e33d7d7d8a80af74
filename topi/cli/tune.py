"""Measure a layer's implementations and schedules, and record the fastest."""

import argparse
import json
from typing import Any

import topi
from topi.cli.layer import add_layer_arguments, layer_operands


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_layer_arguments(parser)
    parser.add_argument("--seconds", type=float, default=4, help="to spend on schedules; default: 4")
    parser.add_argument("--threads", type=int, help="default: TOPI_NUM_THREADS, or every usable CPU")
    parser.add_argument("--json", action="store_true", help="print the winners as JSON")


def _described(trial: Any) -> dict[str, Any]:
    from topi.schedules.records import described

    return {"implementation": trial.implementation, "schedule": described(trial.schedule), "seconds": trial.seconds}


def run(arguments: argparse.Namespace) -> None:
    if arguments.threads is not None:
        topi.set_num_threads(arguments.threads)
    found = topi.tune(arguments.op, *layer_operands(arguments), seconds=arguments.seconds, **dict(arguments.attr))
    if not arguments.json:
        print(found)
        return
    pairs = zip(found.winners, found.untuned, strict=True)
    calls = [
        {"prepared": winner.prepared, **_described(winner), "untuned": _described(untuned)} for winner, untuned in pairs
    ]
    print(json.dumps({"records": found.path and str(found.path), "winners": calls}, indent=2))
