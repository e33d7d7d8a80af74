"""Compiled code on disk.

Numba's own cache notices only a change to the jitted function's file, and its index is rewritten
without a lock. Here the directory is named after everything that shapes the code, and each function
is one checksummed file, replaced atomically.
"""

import contextlib
import hashlib
import importlib.util
import os
import pickle
import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize

from topi.core.target import effective_cpu

_CODE_GENERATORS = ("core", "simd", "runtime", "schedules", "kernels")  # the code captures constants from all of them
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# Numba's settings that change the code it emits.
_NUMBA_SETTINGS = ("OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "ENABLE_AVX", "DEBUGINFO_DEFAULT", "BOUNDSCHECK")


def cache_root() -> Path:
    if chosen := os.environ.get("TOPI_CACHE_DIR"):
        return Path(chosen).expanduser()
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return (Path(base) if base else Path.home() / ".cache") / "topi"


def _folder(package: str) -> Path:
    # Found without importing it; an editable install may keep it outside this package's folder.
    spec = importlib.util.find_spec(f"topi.{package}")
    return Path(spec.origin).parent if spec and spec.origin else Path(__file__).parent.parent / package


def _source_digest() -> bytes | None:
    sources = sorted(path for package in _CODE_GENERATORS for path in _folder(package).rglob("*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sources)).digest() if sources else None


# Taken at import, so that an upgrade under a running process cannot file old code under the new name.
_SOURCE_DIGEST = _source_digest()


@cache
def _build_name() -> str:
    if _SOURCE_DIGEST is None:
        raise OSError("the package's sources are not on disk, so a change to them could go unnoticed")
    settings = [getattr(numba.config, name, None) for name in _NUMBA_SETTINGS]
    build = (_SOURCE_DIGEST, sys.version, numba.__version__, np.__version__, effective_cpu(), settings)
    return hashlib.sha256(repr(build).encode()).hexdigest()[:24]


class FunctionFile(caching.NullCache):
    """The cache of one function, in the form that a Numba dispatcher expects."""

    _warned = False

    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self) -> Path:
        return cache_root() / "compiled" / _build_name() / f"{self._name}.bin"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = self._path().read_bytes()
        except (OSError, RuntimeError):
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(payload).digest():
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        payload = serialize.dumps(result._reduce())
        try:
            write_atomically(self._path(), hashlib.sha256(payload).digest() + payload)
        except (OSError, RuntimeError) as error:  # Path.home() raises the latter
            if not FunctionFile._warned:
                FunctionFile._warned = True
                warnings.warn(
                    f"topi cannot cache compiled kernels ({error}), so each process compiles them again; "
                    "set TOPI_CACHE_DIR to a writable directory",
                    stacklevel=1,
                )


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, temporary = tempfile.mkstemp(dir=path.parent, suffix=".tmp")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
        os.chmod(temporary, 0o644)  # an image may be built by one user and run by another
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)
