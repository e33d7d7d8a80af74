"""Which implementation runs a call: a table for each target, and what users add to it."""

from topi.core.tensor import TensorWorkload
from topi.core.workload import Workload
from topi.strategy.conditions import Condition
from topi.strategy.explanation import Candidate, Explanation
from topi.strategy.prepared import Prepared
from topi.strategy.registry import Registration, register
from topi.strategy.tuning import Trial, Tuning

__all__ = [
    "Candidate",
    "Condition",
    "Explanation",
    "Prepared",
    "Registration",
    "TensorWorkload",
    "Trial",
    "Tuning",
    "Workload",
    "register",
]
