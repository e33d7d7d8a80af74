"""`@elementwise`, which makes an operator of a user's formula."""

import functools
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, NamedTuple

from numpy import ndarray

from topi.core.errors import Checking
from topi.host.interrupts import uninterrupted
from topi.lang.formulas import Formula
from topi.lang.terms import Term, inline, trace

# `apply_formula` takes these, so they cannot name an operand.
_OPTIONS = ("out", "target", "implementation", "layouts", "out_layout", "sizes")
_PICKLE_VERSION = 1


def _from_above(name: str) -> Callable[..., Any]:
    """Return a function of a higher layer. Those are written in this language, so it cannot import them beforehand."""
    with uninterrupted():
        return pkgutil.resolve_name(name)


class _Traced(NamedTuple):
    is_current: Callable[[], bool]
    formula: Formula
    on_arrays: Callable[..., Any]


def _watch(function: Callable[..., Any]) -> Callable[[], bool]:
    """Return a test of whether the function's own global and enclosed names still refer to what they do now."""
    if type(function) is not FunctionType:
        return lambda: True
    scope = function.__globals__
    names = [(name, scope.get(name)) for name in function.__code__.co_names]
    cells = [(cell, cell.cell_contents) for cell in function.__closure__ or ()]

    def is_current() -> bool:
        for name, value in names:  # Every call runs this, and loops take a third of the time of `all`.
            if scope.get(name) is not value:
                return False
        for cell, value in cells:  # noqa: SIM110
            if cell.cell_contents is not value:
                return False
        return True

    return is_current


class Elementwise:
    """A formula as a function of arrays, of a graph's expressions, or of another formula's values.

    It is also a valid `activation=`. It pickles as its steps, so the process that loads it needs no copy of its source.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"elementwise takes a function of one or more elements, not {function!r}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._name = function, getattr(function, "__name__", "formula")
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters.values()
        if not parameters or any(each.kind > each.POSITIONAL_OR_KEYWORD for each in parameters):
            raise TypeError(f"{self._name} must take one or more operands by position, and no other arguments")
        if taken := [each.name for each in parameters if each.name in _OPTIONS]:
            raise TypeError(f"{self._name} cannot name an operand {taken[0]}, since every formula takes that keyword")
        self._traced: _Traced | None = None

    def _current(self) -> _Traced:
        """Trace the function on first use, and again if one of its names has been given another value."""
        if (traced := self._traced) is None or not traced.is_current():
            is_current = _watch(self._function)
            with Checking(self._name):
                formula = trace(self._function, len(self._signature.parameters))
            traced = self._traced = _Traced(is_current, formula, _from_above("topi.ops.formula:function_of")(formula))
        return traced

    def _bound(self, *arguments: Any, **keywords: Any) -> tuple[Any, ...]:
        """Return every operand in order, with the defaults filled in."""
        with Checking(self._name):
            bound = self._signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        return bound.args

    def __call__(self, *operands: Any, **keywords: Any) -> Any:
        _, formula, on_arrays = self._current()
        options = {name: keywords.pop(name) for name in _OPTIONS if name in keywords} if keywords else keywords
        if keywords or len(operands) != formula.arity:
            operands = self._bound(*operands, **keywords)
        for each in operands:
            if type(each) is not ndarray:
                if type(each) is Term:
                    return inline(formula, *operands)
                if type(each).__module__ == "topi.graph.expr":
                    return _from_above("topi.graph:apply_formula")(operands, formula, **options)
        return on_arrays(operands, **options) if options else on_arrays(operands)

    def __reduce__(self) -> tuple[Any, ...]:
        parameters = self._signature.parameters.values()
        defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        text, operands = self._current().formula.text, list(self._signature.parameters)
        return _restore, (_PICKLE_VERSION, self._name, text, operands, defaults)

    def __repr__(self) -> str:
        return f"<formula {self._name}>"


def _restore(version: int, name: str, text: str, operands: list[str], defaults: Mapping[str, Any]) -> Elementwise:
    """Load a pickle. It names this function, which must therefore stay here."""
    if version > _PICKLE_VERSION:
        raise ValueError(
            f"{name} was pickled in format {version} by a newer topi; this one reads up to {_PICKLE_VERSION}"
        )
    formula = as_formula({"steps": text})

    def function(*given: Term) -> Term:
        return inline(formula, *given)

    kind, required = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    parameters = [inspect.Parameter(each, kind, default=defaults.get(each, required)) for each in operands]
    function.__name__, vars(function)["__signature__"] = name, inspect.Signature(parameters)
    return Elementwise(function)


def elementwise(function: Callable[..., Any]) -> Elementwise:
    """Decorate a function that computes one element, from one element of each operand.

    It may use Python's arithmetic and comparisons, numbers, the functions of `topi.lang`, and other formulas. The
    result takes arrays or a graph's expressions, which broadcast, and the keywords of `topi.apply_formula`.

    >>> @elementwise
    ... def distance(a, b):
    ...     return abs(a - b)
    >>> distance([1, 5], 2).tolist()
    [1, 3]
    """
    return Elementwise(function)


def is_formula(value: Any) -> bool:
    return isinstance(value, (Formula, Elementwise)) or (isinstance(value, Mapping) and set(value) == {"steps"})


def as_formula(value: Any) -> Formula:
    """Return the formula of a decorated function, or of the dict that stands for one in a pickle."""
    if not is_formula(value):
        raise TypeError(f"the formula must be a function that is decorated with topi.lang.elementwise, not {value!r}")
    if not isinstance(value, Mapping):
        return value._current().formula if isinstance(value, Elementwise) else value
    if not isinstance(value["steps"], str) or not Formula(value["steps"]).is_valid():
        raise ValueError("the formula is damaged, or has a step that only a newer topi knows")
    return Formula(value["steps"])


def with_defaults(value: Any, parameters: list[Any]) -> list[Any]:
    """Return the operands of a formula that follow its first, from those that an `activation=` gives."""
    return list(value._bound(None, *parameters)[1:]) if isinstance(value, Elementwise) else parameters
