"""The `topi` command. Each subcommand is a module with `add_arguments(parser)` and `run(arguments)`."""

import argparse
import sys
import warnings
from collections.abc import Sequence

import topi
from topi.cli import run, tune

_COMMANDS = {"run": run, "tune": tune}
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="topi", description=topi.__doc__)
    parser.add_argument("--version", action="version", version=f"topi {topi.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    arguments = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"topi: warning: {message}", file=sys.stderr)
            _COMMANDS[arguments.command].run(arguments)
    except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
        print(f"topi {arguments.command}: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0
