"""The lookup from a target to its register tiles and cost constants."""

from functools import cache

from topi.core.target import Target
from topi.host.cpu import effective_cpu
from topi.schedules import arm_cpu, generic, x86
from topi.schedules.tiles import CpuModel

MODELS = x86.MODELS | arm_cpu.MODELS | generic.MODELS


@cache
def _avx512_model() -> CpuModel:
    name = effective_cpu()[1]
    if not name.startswith("znver"):
        return x86.AVX512
    return x86.AVX512_ON_ZEN5 if name >= "znver5" else x86.AVX512_ON_ZEN


def cpu_model(target: Target) -> CpuModel:
    model = MODELS[target.name]
    return _avx512_model() if model is x86.AVX512 else model
