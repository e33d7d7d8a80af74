"""Tuning records: the fastest implementation of each workload on each CPU, in one JSON file.

The file is only ever replaced whole, under a lock. One that cannot be understood is left as it is.
"""

import dataclasses
import hashlib
import itertools
import json
import os
import time
import warnings
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from topi import schedules
from topi.core.target import INSTRUCTION_SETS, Target
from topi.core.workload import Workload
from topi.host.cpu import added_features, effective_cpu, listed_features
from topi.host.interrupts import uninterrupted
from topi.runtime.cache import cache_root, expand_home
from topi.runtime.files import read_bytes, write_atomically
from topi.schedules import Schedule, Tile

FORMAT, VERSION = "topi-tuning-records", 1
_LOCK_SECONDS, _POLL_SECONDS = 30, 0.05
# What a record is keyed by, besides the CPU and the target. These names are part of the format.
_WORKLOAD_FIELDS = (
    *("op", "data_shape", "weight_shape", "out_shape", "data_layout", "kernel_layout", "out_layout"),
    *("data_dtype", "weight_dtype", "out_dtype", "in_channels", "out_channels", "groups"),
    *("strides", "padding", "dilation", "precision", "prepared"),
)
# These are in a key only if they have another value, so a record that was stored without them still matches.
_USUAL_VALUES = {"padding_mode": "constant", "structure": "dense"}
_ENTRY: dict[str, Any] = {
    "cpu": str,
    "target": str,
    "workload": dict,
    "implementation": str,
    "schedule": (dict, type(None)),
}


class Record(NamedTuple):
    implementation: str
    schedule: Schedule | None
    microseconds: float | None = None


def path() -> Path:
    chosen = os.environ.get("TOPI_RECORDS")
    return expand_home(chosen) if chosen else cache_root() / "tuning.json"


@cache
def _cpu() -> str:
    """Name this CPU. The name is part of the format, so it leaves out the features that topi detects by itself."""
    digest = hashlib.sha256(",".join(sorted(listed_features())).encode()).hexdigest()
    return f"{effective_cpu()[1]}-{digest[:12]}"


def _identity(workload: Workload) -> dict[str, Any]:
    values = ((name, getattr(workload, name)) for name in _WORKLOAD_FIELDS)
    described = {name: value if isinstance(value, (int, tuple)) else str(value) for name, value in values}
    described |= {name: own for name, usual in _USUAL_VALUES.items() if (own := getattr(workload, name)) != usual}
    return {"cpu": _cpu(), "target": workload.target.name, "workload": described}


def _key(entry: dict[str, Any]) -> str:
    return json.dumps([entry["cpu"], entry["target"], entry["workload"]], sort_keys=True)


def described(schedule: Schedule | None) -> dict[str, Any] | None:
    return schedule and {"kind": type(schedule).__name__, **dataclasses.asdict(schedule)}  # type: ignore[return-value]


def _schedule(fields: dict[str, Any] | None) -> Schedule | None:
    if fields is None:
        return None
    fields = dict(fields)
    kind = getattr(schedules, name) if (name := fields.pop("kind", None)) in schedules.__all__ else Schedule
    if kind is Schedule or not issubclass(kind, Schedule):
        raise ValueError(f"there is no kind of schedule {name!r}")
    return kind(**{**fields, "tile": Tile(**fields.get("tile", {}))})


def _microseconds(entry: dict[str, Any]) -> float | None:
    """Return the measured time, which a record that was written by hand may lack."""
    value = entry.get("microseconds")
    return value if isinstance(value, (int, float)) and 0 < value < 2**63 else None


def _read(file: Path) -> dict[str, dict[str, Any]]:
    """Return the entries by key. It raises ValueError or OSError with the reason if the file cannot be used."""
    try:
        content = json.loads(read_bytes(file))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is damaged: {error}") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT or type(content.get("version")) is not int:
        raise ValueError("it is damaged, or is not a file of tuning records")
    if content["version"] != VERSION:
        raise ValueError(f"it has version {content['version']} from a newer topi; this one reads version {VERSION}")
    entries = content.get("records")
    if not isinstance(entries, list) or not all(map(_is_entry, entries)):
        raise ValueError("it is damaged: a record lacks a field")
    return {_key(entry): entry for entry in entries}


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and all(isinstance(entry.get(name, 0), kind) for name, kind in _ENTRY.items())


def _recorded_targets(target: Target) -> list[Target]:
    """Return the target, and then those that topi 0.1.0 may have chosen on a CPU that has it."""
    names = list(filter(None, [target.name, INSTRUCTION_SETS[target.name].extends]))
    if "arm-neon-dot" in names and "dotprod" in added_features():
        names.append("arm-neon")
    return list(map(Target, names))


def warn(problem: str) -> None:
    warnings.warn(f"topi's tuning records in {path()} {problem}", stacklevel=2)


class Records:
    """The file's entries when it was read, and those that this process could not store in it."""

    def __init__(self, state: tuple = (), entries: dict[str, Any] | None = None) -> None:
        self.state, self._entries = state, entries or {}

    @property
    def is_empty(self) -> bool:
        return not self._entries

    def find(self, workload: Workload) -> Record | None:
        """Return the workload's record. That of the default precision serves "high" too, where it fits."""
        if not self._entries:
            return None
        precisions = ["high", "default"] if workload.precision == "high" else [workload.precision]
        for target, precision in itertools.product(_recorded_targets(workload.target), precisions):
            tuned = dataclasses.replace(workload, target=target, precision=precision)
            if entry := self._entries.get(_key(_identity(tuned))):
                try:
                    return Record(entry["implementation"], _schedule(entry["schedule"]), _microseconds(entry))
                except (TypeError, ValueError) as error:
                    warn(f"have a damaged schedule, which is ignored: {error}")
        return None


_loaded = _NONE = Records()
_unsaved: dict[Path, dict[str, Any]] = {}


def current() -> Records:
    """Return the records, as the same object for as long as the file does not change."""
    global _loaded
    try:
        file = path()
    except OSError:  # there is no home directory
        return _NONE
    try:
        status = file.stat()
        state: tuple = file, status.st_ino, status.st_mtime_ns, status.st_size
    except OSError:
        state = (file,)
    if _loaded.state != state:
        try:
            entries = _read(file) if len(state) > 1 else {}
        except (OSError, ValueError) as error:
            entries = {}
            warn(f"are ignored, because {error}; move the file away to keep new ones")
        _loaded = Records(state, entries | _unsaved.get(file, {}))
    return _loaded


def _add_to_file(file: Path, entry: dict[str, Any]) -> None:
    """Ctrl-C may end the wait for the lock. It is held back while the lock is held, so others never wait in vain."""
    with uninterrupted():
        import filelock

    file.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            with uninterrupted(), filelock.FileLock(f"{file}.lock", timeout=_POLL_SECONDS):
                lines = ",\n".join(map(json.dumps, (_read(file) | {_key(entry): entry}).values()))
                content = f'{{"format": "{FORMAT}", "version": {VERSION}, "records": [\n{lines}\n]}}\n'
                return write_atomically(file, content.encode())
        except filelock.Timeout:
            if time.monotonic() > deadline:
                raise


def keep(workload: Workload, record: Record, seconds: float) -> Path | None:
    """Store the record. Return the file, or None if the record could be kept only for this process."""
    global _loaded
    file = path()
    entry = _identity(workload) | {"implementation": record.implementation, "schedule": described(record.schedule)}
    entry["microseconds"] = round(seconds * 1e6, 1)
    try:
        _add_to_file(file.resolve(), entry)  # a link stays a link
    except (OSError, ValueError) as error:
        _unsaved.setdefault(file, {})[_key(entry)] = entry
        warn(f"were left as they are, because {error}; the new record lasts only for this process")
        return None
    else:
        _unsaved.get(file, {}).pop(_key(entry), None)
        return file
    finally:
        _loaded = _NONE
