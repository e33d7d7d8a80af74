"""Functions that only jitted code calls."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from numba.core import codegen, compiler
from numba.core.registry import cpu_target
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])


class _UnoptimisedLibrary(codegen.JITCodeLibrary):
    """IR to link into a caller. Numba would also optimise and assemble it, at every level of calls."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def helper(function: F) -> F:
    """Compiles `function` for the types at each call, and inlines it there. It must not raise."""

    @cache
    def lowered(arguments: tuple) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
        flags.error_model = "numpy"
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _UnoptimisedLibrary(target.codegen(), function.__name__)
        return compiler.compile_extra(typing, target, function, arguments, None, flags, {}, library)

    def resolve(_: Any, *arguments: Any) -> tuple[Any, Callable]:
        result = lowered(arguments)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            context.add_linking_libs([result.library])
            return context.call_internal(builder, result.fndesc, signature, values)

        return result.signature, generate

    resolve.__name__, resolve.__doc__ = function.__name__, function.__doc__
    context = inspect.Parameter("typing_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    vars(resolve)["__signature__"] = inspect.Signature([context, *inspect.signature(function).parameters.values()])
    return intrinsic(resolve)
