"""Remembering what a call's attributes led to: checking them takes longer than a small operator does."""

import pickle
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def key_of(attrs: Any) -> object:
    """A pickle admits lists, dicts and arrays, and tells 1 from True and 1.0. What has none matches nothing."""
    try:
        return pickle.dumps(attrs, 5)
    except (pickle.PicklingError, TypeError, AttributeError):
        return object()


class Recall(dict[Any, T]):
    """A bounded cache that threads may share. A hit is a plain `get`."""

    def __init__(self, size: int) -> None:
        self._size = size

    def keep(self, key: Any, value: T) -> T:
        if len(self) >= self._size:
            for old in list(self.copy())[: self._size // 2]:
                self.pop(old, None)
        self[key] = value
        return value

    def made(self, key: Any, make: Callable[[], T]) -> T:
        found = self.get(key)
        return self.keep(key, make()) if found is None else found
