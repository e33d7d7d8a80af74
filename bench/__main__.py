"""Runs the benchmarks and prints the speed-up tables. Arguments go to pytest; see `--help`."""

import os
import sys
from pathlib import Path

import pytest

# Each library reads these as it loads.
AVX2_ONLY = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-CLX",
    "OPENCV_IPP": "avx2",
}
NO_AMX = {"TOPI_TARGET": "x86-avx512-vnni", "ONEDNN_MAX_CPU_ISA": "AVX512_CORE_VNNI"}

if "--vnni" in sys.argv:
    os.environ.update(NO_AMX)
if "--avx2" in sys.argv:
    os.environ.update(AVX2_ONLY)
sys.exit(pytest.main([str(Path(__file__).parent), "-q", "--benchmark-quiet", *sys.argv[1:]]))
