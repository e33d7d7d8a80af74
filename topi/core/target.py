"""Instruction sets, and which of them this process may use."""

import os
import platform
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from topi.core.errors import TargetError
from topi.core.interrupts import uninterrupted


@dataclass(frozen=True)
class InstructionSet:
    family: str  # the strategy table that serves it
    vector_bytes: int
    registers: int
    dot: str  # its exact 8-bit dot product
    features: tuple[str, ...]  # LLVM's names for what the CPU must have


_AVX2 = ("avx2", "fma")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")

# Best first: the default target is the first that the CPU can run.
INSTRUCTION_SETS = {
    "x86-avx512-vnni": InstructionSet("x86", 64, 32, "vpdpbusd", (*_AVX512, "avx512vnni")),
    "x86-avx512": InstructionSet("x86", 64, 32, "vpmaddwd", _AVX512),
    "x86-avx2-vnni": InstructionSet("x86", 32, 16, "vpdpbusd", (*_AVX2, "avxvnni")),
    "x86-avx2": InstructionSet("x86", 32, 16, "vpmaddwd", _AVX2),
    "arm-neon-dot": InstructionSet("arm_cpu", 16, 32, "sdot", ("neon", "dotprod")),
    "arm-neon": InstructionSet("arm_cpu", 16, 32, "widening", ("neon",)),
    "generic": InstructionSet("generic", 16, 16, "portable", ()),
}


@dataclass(frozen=True, init=False, repr=False)
class Target:
    """An instruction set to choose kernels and tiles for.

    `Target()` is the one that `TOPI_TARGET` names, or else the best that this CPU can run.

    >>> Target("x86-avx2").keys
    ('x86-avx2', 'x86', 'generic')
    """

    name: str

    def __init__(self, name: "str | Target | None" = None) -> None:
        source = "target"
        if name is None:
            source, name = "TOPI_TARGET", os.environ.get("TOPI_TARGET") or _best_name()
        elif isinstance(name, Target):
            name = name.name
        if not isinstance(name, str) or name not in INSTRUCTION_SETS:
            raise TargetError(f"{source} {name!r} is unknown; the targets are {', '.join(INSTRUCTION_SETS)}")
        object.__setattr__(self, "name", name)

    @staticmethod
    def all() -> "tuple[Target, ...]":
        return tuple(map(Target, INSTRUCTION_SETS))

    @staticmethod
    def available() -> "tuple[Target, ...]":
        """The targets that this CPU can run, best first."""
        return tuple(target for target in Target.all() if not _missing_features(target.name))

    @property
    def keys(self) -> tuple[str, ...]:
        """The strategy tables that serve this target, most specific first."""
        return tuple(dict.fromkeys((self.name, INSTRUCTION_SETS[self.name].family, "generic")))

    @property
    def vector_bytes(self) -> int:
        return INSTRUCTION_SETS[self.name].vector_bytes

    @property
    def registers(self) -> int:
        return INSTRUCTION_SETS[self.name].registers

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Target({self.name!r})"


# A value that changes with TOPI_TARGET. `os.environ.get` takes a microsecond to miss, which a small call notices.
if hasattr(os.environ, "_data"):
    target_setting = partial(os.environ._data.get, os.environ.encodekey("TOPI_TARGET"))
else:
    target_setting = partial(os.environ.get, "TOPI_TARGET")


def check_runnable(target: Target) -> None:
    if missing := _missing_features(target.name):
        raise TargetError(
            f"target {target} needs {', '.join(missing)}, which this CPU lacks or NUMBA_CPU_FEATURES "
            f"turns off; it can run {', '.join(map(str, Target.available()))}"
        )
    if absent := _overclaimed_features():
        raise TargetError(f"NUMBA_CPU_FEATURES turns on {', '.join(absent)}, which this CPU lacks")


def cpu_name() -> str:
    """What its maker calls this CPU."""
    info = Path("/proc/cpuinfo")
    names = [line for line in info.read_text().splitlines() if line.startswith("model name")] if info.exists() else []
    return names[0].split(":", 1)[1].strip() if names else platform.processor() or platform.machine()


@cache
def effective_cpu() -> tuple[str, str, str]:
    """The triple, CPU name and feature string that Numba compiles for."""
    with uninterrupted():
        from numba.core.registry import cpu_target

        return tuple(cpu_target.target_context.codegen().magic_tuple())


@cache
def _overclaimed_features() -> list[str]:
    """Numba may use these in any code, whatever the target."""
    from numba.core.codegen import get_host_cpu_features

    return sorted(cpu_features() & {each[1:] for each in get_host_cpu_features().split(",") if each.startswith("-")})


@cache
def cpu_features() -> frozenset[str]:
    features = {feature[1:] for feature in effective_cpu()[2].split(",") if feature.startswith("+")}
    if platform.machine().lower() in ("aarch64", "arm64"):
        features.add("neon")  # part of the architecture, but LLVM lists no features on some systems
    return frozenset(features)


def _missing_features(name: str) -> list[str]:
    return [feature for feature in INSTRUCTION_SETS[name].features if feature not in cpu_features()]


@cache
def _best_name() -> str:
    return Target.available()[0].name
