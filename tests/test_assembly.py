"""The instructions that each target's int8 kernel is compiled to. Compiling needs no such CPU, only its family."""

import platform

import pytest

from tests.cases import run_python

AVX2 = "+avx,+avx2,+fma"
AVX512 = AVX2 + ",+avx512f,+avx512bw,+avx512dq,+avx512vl"
CPUS = {
    "x86_64": [
        ("x86-avx512-vnni", "icelake-server", AVX512 + ",+avx512vnni", r"vpdpbusd\s.*zmm", "int8"),
        ("x86-avx2-vnni", "alderlake", AVX2 + ",+avxvnni", r"vpdpbusd\s.*ymm", "int8"),
        ("x86-avx512", "skylake-avx512", AVX512, r"vpmaddwd\s.*zmm", "int16"),
        ("x86-avx2", "haswell", AVX2, r"vpmaddwd\s.*ymm", "int16"),
    ],
    "aarch64": [
        ("arm-neon-dot", "neoverse-n1", "+neon,+dotprod", r"sdot\s", "int8"),
        ("arm-neon", "cortex-a72", "+neon", r"smlal2?\s", "int16"),
    ],
}
SCRIPT = """
import re, topi
from tests.cases import int8_assembly
assembly, weights = int8_assembly(None)
print(topi.Target(), weights, "vpmaddubsw" in assembly, len(re.findall({pattern!r}, assembly)))
"""


@pytest.mark.parametrize(("name", "cpu", "features", "pattern", "weights"), CPUS.get(platform.machine(), []))
def test_the_dot_product_instruction(clean_environment, tmp_path, name, cpu, features, pattern, weights):
    variables = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "TOPI_CACHE_DIR": str(tmp_path)}
    *facts, count = run_python(SCRIPT.format(pattern=pattern), clean_environment, **variables).stdout.split()
    assert facts == [name, weights, "False"]
    assert int(count) >= 48  # at least an unrolled trip of the smallest main tile
