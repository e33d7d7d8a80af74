"""What the subcommands share. Nothing here imports NumPy at once, so `--help` is quick."""

import argparse
import ast
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Report(NamedTuple):
    """What a subcommand prints: for people, and with `--json`."""

    text: str
    facts: Any


def shape(text: str) -> tuple[int, ...]:
    extents = re.split(r"\s*[,xX]\s*|\s+", text.strip("()[] ,"))
    if not all(extent.isdecimal() for extent in extents):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape such as 1,64,56,56")
    return tuple(map(int, extents))


def attribute(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, such as padding=1")
    try:
        return name, ast.literal_eval(value.capitalize() if value in ("true", "false") else value)
    except (SyntaxError, TypeError, ValueError):
        return name, value


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=int, metavar="N", help="default: TOPI_NUM_THREADS, or every usable CPU")


def add_build_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--opt-level", type=int, default=3, choices=range(4), help="of a model; default: 3")
    parser.add_argument("--layout", help="for the convolutions, such as NCHW16c; default: the fastest")


def with_progress(items: Sequence[T], doing: str) -> Iterable[T]:
    """A bar shows on a terminal."""
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {n}/{total} {elapsed}"
    return tqdm(items, desc=doing, bar_format=layout, disable=None, leave=False)


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
