"""The lookup from a target to its register tiles and cost constants."""

from functools import cache

from topi.core.target import Target
from topi.host.cpu import effective_cpu
from topi.schedules import arm_cpu, generic, x86
from topi.schedules.tiles import CpuModel

MODELS = x86.MODELS | arm_cpu.MODELS | generic.MODELS


@cache
def _is_zen() -> bool:
    return effective_cpu()[1].startswith("znver")


def cpu_model(target: Target) -> CpuModel:
    model = MODELS[target.name]
    return x86.AVX512_ON_ZEN if model is x86.AVX512 and _is_zen() else model
