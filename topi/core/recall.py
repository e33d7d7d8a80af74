"""Remembering what a call led to: checking its attributes takes longer than a small operator does."""

import pickle
from collections.abc import Callable
from typing import Any, Generic, TypeVar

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


class computed_once(Generic[T]):
    """`functools.cached_property` without the lock that it has before Python 3.12, which a fork could leave held."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
