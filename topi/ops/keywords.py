"""The keywords that operators share. Editors read them from a `TypedDict`, and `help` from the signature."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypedDict, TypeVar, get_args, get_origin

from topi.core.arrays import Array
from topi.core.layout import Layout
from topi.core.target import Target

F = TypeVar("F", bound=Callable[..., Any])


class Options(TypedDict, total=False):
    out: Array | None
    target: str | Target | None
    implementation: str | None


class LayoutOptions(Options, total=False):
    layout: str | Layout | None
    sizes: Mapping[str, int] | None


def _keyword(name: str, hint: Any) -> inspect.Parameter:
    hint, default = get_args(hint) if get_origin(hint) is Annotated else (hint, None)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=hint)


def spelled_out(function: F) -> F:
    """Lists the keywords of `**options: Unpack[...]`. A default is None, or else is given as `Annotated[type, it]`."""
    *named, rest = inspect.signature(function).parameters.values()
    [options] = get_args(rest.annotation)
    keywords = [_keyword(*each) for each in options.__annotations__.items()]
    keywords.sort(key=lambda keyword: keyword.name in Options.__annotations__)
    vars(function)["__signature__"] = inspect.Signature([*named, *keywords], return_annotation=Array)
    return function
