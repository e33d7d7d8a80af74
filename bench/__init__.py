"""Benchmarks against the fastest peers. Run `python -m bench`."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before anything imports it
