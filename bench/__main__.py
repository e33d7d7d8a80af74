"""Runs the benchmarks and prints the speed-up tables. Arguments go to pytest; see `--help`."""

import sys
from pathlib import Path

import pytest

sys.exit(pytest.main([str(Path(__file__).parent), "-q", "--benchmark-quiet", *sys.argv[1:]]))
