"""Every public name with its signature, the command's options, and the names of the implementations."""

import argparse
import dataclasses
import importlib
import inspect
import re

import topi
from tests.support.cases import ROOT
from tests.support.catalogue import OPERATORS
from topi import cli
from topi.strategy import registry

MODULES = [
    f"topi{suffix}"
    for suffix in ["", ".graph", ".graph.qnn", ".nn", ".qnn", ".schedules", ".strategy", ".testing", ".testing.qnn"]
] + ["topi.arm_cpu", "topi.lang", "topi.ndimage", "topi.onnx", "topi.signal", "topi.x86"]
# One target for each table.
TARGETS = ["generic", "x86-avx2", "x86-avx512-amx", "arm-neon"]
# The library makes these, so their constructors are private.
_RESULTS = {"Candidate", "Explanation", "Expr", "Model", "Profile", "Registration", "Trial", "Tuning"}
_RESULTS |= {"TensorWorkload", "Workload"}


def public_objects():
    for module in map(importlib.import_module, MODULES):
        yield from ((f"{module.__name__}.{name}", getattr(module, name)) for name in module.__all__)


def parameters(function):
    """Return the name, the kind and the default of each parameter. The default is None if it is required."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]


def _members(name, kind):
    """Yield the members that are no secret. A function has its parameters, and anything else has None."""
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    own = [member for base in kind.__mro__ if base.__module__.startswith("topi") for member in vars(base)]
    for member in dict.fromkeys([*fields, *own]):
        if member == "__call__" or not member.startswith("_"):
            value = getattr(kind, member, None)
            yield f"{name}.{member}", parameters(value) if inspect.isfunction(value) else None


def _options():
    [commands] = [action for action in cli._parser()._actions if isinstance(action, argparse._SubParsersAction)]
    for command, parser in commands.choices.items():
        for action in parser._actions:
            for option in action.option_strings or [action.dest]:
                yield f"topi {command} {option}", [["default", "OPTION", repr(action.default)]]


def current():
    """Return everything that a program can reach by public names."""
    found = dict(_options())
    for name, value in public_objects():
        is_class = inspect.isclass(value)
        is_built_by_users = is_class and value.__name__ not in _RESULTS and not issubclass(value, Exception)
        found[name] = parameters(value) if inspect.isfunction(value) or is_built_by_users else None
        if is_class:
            found.update(_members(name, value))
    return found


def promised():
    """Return `current()` without the members of classes that neither the manual nor the class's docstring names."""
    pages = [path for path in ROOT.glob("docs/**/*.md") if path.name != "architecture.md"]
    manual = " ".join(path.read_text("utf-8") for path in pages)
    classes = {name: value for name, value in public_objects() if inspect.isclass(value)}

    def is_promised(name):
        owner, _, member = name.rpartition(".")
        if owner not in classes or member == "__call__":
            return True
        return re.search(rf"[`.]{member}\b", f"{manual} {classes[owner].__doc__}")

    return {name: entry for name, entry in current().items() if is_promised(name)}


def implementation_names():
    """Return the names in each operator's tables, with a target that has each."""
    return {
        op: {row.name: target for target in TARGETS[::-1] for row in registry.rows(op, topi.Target(target))}
        for op in OPERATORS
    }
