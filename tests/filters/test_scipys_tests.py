"""The tests that the installed SciPy ships, with topi's functions in place of its own."""

import json
import subprocess
import sys

import pytest

import topi
from tests.support.cases import ROOT

MODULES = ["scipy.ndimage.tests.test_filters", "scipy.signal.tests.test_signaltools", "scipy.signal.tests.test_upfirdn"]
# This leaves out the many tests of other functions. Only those that call one of topi's are counted anyway.
CHOSEN = "(test_filters and not VectorizedFilter and not test_rank and not median) or upfirdn or Convolve or orrelate"


@pytest.mark.slow
def test_nearly_all_pass(tmp_path, clean_environment):
    options = ["-p", "tests.support.in_scipy", "-p", "no:cacheprovider", "-m", "not slow", "-k", CHOSEN, "--tb=no"]
    variables = {"OUTCOMES": str(tmp_path / "outcomes.json"), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "pytest", "-q", *options, "--pyargs", *MODULES]
    done = subprocess.run(command, cwd=tmp_path, env=clean_environment | variables, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    outcomes = json.loads((tmp_path / "outcomes.json").read_text())
    called = {name for outcome in outcomes.values() for name in outcome["functions"]}
    assert called == {f"scipy.{each}.{name}" for each in ("ndimage", "signal") for name in getattr(topi, each).__all__}
    failed = [name for name, outcome in outcomes.items() if not outcome["passed"]]
    print(f"{len(outcomes) - len(failed)} of {len(outcomes)} pass; these do not:", *failed, sep="\n")
    assert len(failed) <= 0.03 * len(outcomes)
