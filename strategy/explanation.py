"""What `explain` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from topi.core.filtering import FilterWorkload
from topi.core.tensor import TensorWorkload
from topi.core.workload import Workload
from topi.schedules import Schedule

AnyWorkload = Workload | TensorWorkload | FilterWorkload


@dataclass(frozen=True)
class Candidate:
    """One row of the strategy tables. `applies` says whether `implementation=name` would run."""

    name: str
    plevel: int
    chosen: bool
    reason: str
    applies: bool


@dataclass(frozen=True, repr=False)
class Explanation(Sequence[Candidate]):
    """The candidates for a call, in the order that they are tried. It prints as a table."""

    candidates: tuple[Candidate, ...]
    workload: AnyWorkload
    schedule: Schedule | None  # of the chosen candidate, if its kernel takes one

    @property
    def chosen(self) -> Candidate:
        return next(candidate for candidate in self.candidates if candidate.chosen)

    def __getitem__(self, index: Any) -> Any:
        return self.candidates[index]

    def __len__(self) -> int:
        return len(self.candidates)

    def __repr__(self) -> str:
        width = max(len("implementation"), *[len(candidate.name) for candidate in self.candidates])
        lines = [str(self.workload), f"  {'implementation':{width}}  plevel  reason"]
        lines += [f"{'*' if c.chosen else ' '} {c.name:{width}}  {c.plevel:6}  {c.reason}" for c in self.candidates]
        return "\n".join(lines)
