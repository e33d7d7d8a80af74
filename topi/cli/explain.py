"""Show which implementation a call would run, and why not the others. Nothing is compiled."""

import argparse
import dataclasses

from topi.cli.common import Report
from topi.cli.layer import add_layer_arguments, given_layer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_layer_arguments(parser)
    parser.add_argument("--target", help="any target, on any CPU; default: this CPU's")
    parser.add_argument("--prepared", action="store_true", help="for a prepared operator, not a one-shot call")


def run(arguments: argparse.Namespace) -> Report:
    from topi.schedules.records import described

    layer = given_layer(arguments)
    if arguments.target is not None:
        layer.attrs["target"] = arguments.target
    rows = layer.explain(arguments.prepared)
    facts = {"target": rows.workload.target.name, "chosen": rows.chosen.name, "schedule": described(rows.schedule)}
    text = f"{rows}\n{rows.schedule}" if rows.schedule else str(rows)
    return Report(text, facts | {"candidates": list(map(dataclasses.asdict, rows))})
