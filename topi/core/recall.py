"""Remembering what a call's attributes led to: checking them takes longer than a small operator does."""

import pickle
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Recall(Generic[T]):
    """A bounded cache that threads may share."""

    def __init__(self, size: int) -> None:
        self._size, self._kept = size, dict[Any, T]()

    def get(self, attrs: dict[str, Any], context: tuple, make: Callable[[], T]) -> T:
        """`context` is whatever else `make` depends on."""
        try:
            # As a key, a pickle admits lists, dicts and arrays, and tells 1 from True and 1.0.
            key = pickle.dumps(attrs, 5) if attrs else b"", context
            return self._kept[key]
        except KeyError:
            pass
        except (pickle.PicklingError, TypeError, AttributeError):
            return make()
        made = make()
        if len(self._kept) >= self._size:
            # A new dict, so that no thread iterates over one that is being changed.
            self._kept = dict(list(self._kept.copy().items())[self._size // 2 :])
        self._kept[key] = made
        return made
