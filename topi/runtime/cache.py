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
_BUILD_DIGITS = 24
# Numba's settings that change the code it emits.
_NUMBA_SETTINGS = ("OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "ENABLE_AVX", "DEBUGINFO_DEFAULT", "BOUNDSCHECK")


def cache_root() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return with_home(os.environ.get("TOPI_CACHE_DIR") or Path(base, "topi"))


def with_home(path: str | Path) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise OSError(f"there is no home directory for {path}; set TOPI_CACHE_DIR") from None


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
    return hashlib.sha256(repr(build).encode()).hexdigest()[:_BUILD_DIGITS]


def build_folder() -> Path:
    """Where the kernels of this installation and CPU lie."""
    return cache_root() / "compiled" / _build_name()


def stored_files() -> dict[Path, int]:
    """The bytes of every build's kernels, and of what a killed writer left. A user's own files may lie beside them."""
    sizes = {}
    for path in cache_root().glob(f"compiled/{'[0-9a-f]' * _BUILD_DIGITS}/*"):
        with contextlib.suppress(FileNotFoundError):
            if path.suffix in (".bin", ".tmp") and path.is_file():
                sizes[path] = path.stat().st_size
    return sizes


def is_writable() -> bool:
    nearest = next(path for path in (build_folder(), *build_folder().parents) if os.path.exists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


class FunctionFile(caching.NullCache):
    """The cache of one function, in the form that a Numba dispatcher expects."""

    _warned = False

    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self) -> Path:
        return build_folder() / f"{self._name}.bin"

    def _checksum(self, payload: bytes) -> bytes:
        # With its place, since another kernel's code would crash.
        return hashlib.sha256(f"{_build_name()}/{self._name}".encode() + payload).digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            stored = self._path().read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != self._checksum(payload):
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        payload = serialize.dumps(result._reduce())
        try:
            write_atomically(self._path(), self._checksum(payload) + payload)
        except OSError as error:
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
