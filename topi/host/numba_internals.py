"""Every use of Numba's private parts, and a clear error for when they have moved.

Numba is imported inside the functions, so that importing this module stays cheap.
"""

import pickle
import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from topi.host.interrupts import uninterrupted

OLDEST_TESTED, NEWEST_TESTED = "0.61", "0.68"

_USED = {
    "numba.core.base": ["BaseContext.add_dynamic_addr", "BaseContext.add_linking_libs", "BaseContext.call_internal"],
    "numba.core.caching": ["NullCache.load_overload", "NullCache.save_overload"],
    "numba.core.codegen": ["CPUCodegen.magic_tuple", "JITCodeLibrary.serialize_using_object_code", "ll"],
    "numba.core.compiler": ["CompileResult._rebuild", "CompileResult._reduce", "Flags", "compile_extra"],
    "numba.core.compiler_lock": ["global_compiler_lock._lock"],
    "numba.core.registry": ["cpu_target"],
    "numba.core.serialize": ["dumps"],
}


@cache
def load_numba() -> None:
    """Import Numba whole, even under Ctrl-C, and check that it has the private names that topi uses."""
    with uninterrupted():
        import numba  # noqa: F401

        for name in [f"{module}:{member}" for module, members in _USED.items() for member in members]:
            try:
                pkgutil.resolve_name(name)
            except (ImportError, AttributeError) as error:
                raise _unusable(f"it has no {name.replace(':', '.')}") from error


@contextmanager
def _using_internals() -> Iterator[None]:
    """Name the tested versions if the block fails as it would after a change to Numba's internals."""
    import numba

    try:
        yield
    except (MemoryError, Warning):
        raise
    except Exception as error:
        is_tested = _release(OLDEST_TESTED) <= _release(numba.__version__) <= _release(NEWEST_TESTED)
        if is_tested and not isinstance(error, (AttributeError, ImportError, TypeError)):
            raise
        raise _unusable(f"it failed with {type(error).__name__}: {error}") from error


def target_machine() -> tuple[str, str, str]:
    """Return the triple, CPU name and feature string that Numba compiles for."""
    load_numba()
    with uninterrupted(), _using_internals():
        from numba.core.registry import cpu_target

        return tuple(cpu_target.target_context.codegen().magic_tuple())


def bare_compiler_lock() -> Any:
    """Return Numba's compiler lock without its Python wrapper, in which a Ctrl-C could leave the lock held."""
    from numba.core.compiler_lock import global_compiler_lock

    return global_compiler_lock._lock


def lower(function: Callable, argument_types: tuple) -> Any:
    """Lower a function to IR, and return Numba's `CompileResult`."""
    from numba.core import codegen, compiler
    from numba.core.registry import cpu_target

    class UnoptimisedLibrary(codegen.JITCodeLibrary):
        """IR to link into a caller. Numba would also optimise and assemble it, at every level of calls."""

        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.error_model = "numpy"
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = UnoptimisedLibrary(target.codegen(), function.__name__)
    return compiler.compile_extra(typing, target, function, argument_types, None, flags, {}, library)


def compile_for_inlining(function: Callable, argument_types: tuple) -> tuple[Any, Callable[..., Any]]:
    """Lower a function to IR. Return its signature, and `emit(context, builder, signature, values)`, which calls it."""
    result = lower(function, argument_types)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    return result.signature, emit


def _link(object_code: bytes, symbol: str) -> int:
    """Load machine code beside Numba's own, and return the address of one of its functions."""
    from numba.core import codegen
    from numba.core.registry import cpu_target

    with _using_internals():
        engine = cpu_target.target_context.codegen()._engine._ee
        engine.add_object_file(codegen.ll.ObjectFileRef.from_data(object_code))
        engine.finalize_object()
        return engine.get_function_address(symbol)


def compile_cached(function: Callable, signature: Any, from_python: bool, file: Any) -> tuple[Any, Any, int]:
    """Compile a function, or take it from `file.load()`. New code goes to `file.save(bytes)`.

    Return the dispatcher, the entry point for Python, and the address of the machine code. That code allocates
    nothing and cannot raise, so it may run on any thread. A stored function that Python does not call has only its
    address, since rebuilding the rest would take most of the time of loading it.
    """
    import numba
    from numba.core import caching, compiler, serialize

    payload = file.load()
    if payload and not from_python:
        return None, None, _link(*pickle.loads(payload))

    class Cache(caching.NullCache):
        def load_overload(self, signature: Any, context: Any) -> Any:
            return payload and compiler.CompileResult._rebuild(context, *pickle.loads(payload))

        def save_overload(self, signature: Any, result: Any) -> None:
            if from_python:
                file.save(serialize.dumps(result._reduce()))
            else:
                _, _, (object_code, _) = result.library.serialize_using_object_code()
                file.save(pickle.dumps((object_code, result.fndesc.llvm_func_name)))

    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": not from_python}
    with _using_internals():
        dispatcher = numba.njit(nogil=from_python, **options)(function)
        del dispatcher._cache  # This fails if Numba has renamed it, where assigning would do nothing.
        dispatcher._cache = Cache()
        entry_point = dispatcher.compile(signature)
        result = dispatcher.overloads[signature.args]
        return dispatcher, entry_point, result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2] if part.isdecimal()]


def _unusable(reason: str) -> ImportError:
    import numba

    return ImportError(
        f"topi cannot use Numba {numba.__version__}, because {reason}. topi relies on Numba's internals, and is tested "
        f"with Numba {OLDEST_TESTED} to {NEWEST_TESTED}. Upgrade topi, or run: pip install 'numba=={NEWEST_TESTED}.*'"
    )
