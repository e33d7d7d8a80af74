"""A pytest plugin that puts topi's functions in place of SciPy's, for the tests that SciPy ships.

It writes the outcome of each test that called one to the file that `OUTCOMES` names in the environment.
"""

import functools
import json
import os
from pathlib import Path

import pytest
import scipy.ndimage
import scipy.signal

import topi

called = set()
outcomes = {}


def _replace(ours, theirs, name):
    original, function = getattr(theirs, name), getattr(ours, name)

    @functools.wraps(original)
    def replacement(*arguments, **keywords):
        called.add(f"{theirs.__name__}.{name}")
        return function(*arguments, **keywords)

    setattr(theirs, name, replacement)
    return original, replacement


_pairs = [
    _replace(ours, theirs, name)
    for ours, theirs in [(topi.ndimage, scipy.ndimage), (topi.signal, scipy.signal)]
    for name in ours.__all__
]
# Newer tests look each function up in a table of the array libraries that it supports.
_capabilities = getattr(scipy._lib._array_api, "xp_capabilities_table", {})
_capabilities.update({new: _capabilities[old] for old, new in _pairs if old in _capabilities})


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "call" and called and not report.skipped:
        outcomes[item.nodeid] = {"passed": report.passed, "functions": sorted(called)}
    called.clear()
    return report


def pytest_sessionfinish():
    Path(os.environ["OUTCOMES"]).write_text(json.dumps(outcomes))
