"""Makes numba's dispatchers: one for each version of a function, and each way of calling it."""

from __future__ import annotations

import contextlib
import gc
import logging
import sys
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numba
from numba.core import event
from numba.core.errors import NumbaError

from monoreg.errors import PluginError

from .cache import CacheEntry, tag_of
from .fingerprint import Fingerprints
from .merging import merged_helpers

if TYPE_CHECKING:
    from .decorator import Compiled

# Each wrapper takes time to compile, so a dispatcher has only the one that its caller needs.
_WRAPPERS = {
    "python": {"no_cfunc_wrapper": True},
    "pointer": {"no_cpython_wrapper": True},
    "compiled": {"no_cfunc_wrapper": True, "no_cpython_wrapper": True},
}
_ALLOCATION_ERRORS = "NRT required", "Only accept returning of array"

_lock = threading.RLock()
_dispatchers: dict[str, Any] = {}
_fingerprints = Fingerprints()


def callee(function: Compiled) -> Any:
    """The dispatcher that compiled code calls. Its code is cached as part of the caller's."""
    tag = tag_of(_fingerprints.of(function))
    if tag not in _dispatchers:
        options = function.targetoptions | _WRAPPERS["compiled"]
        _dispatchers[tag] = numba.njit(**options)(_tagged(function, tag))
    return _dispatchers[tag]


def entry_point(function: Compiled, arguments: tuple[Any, ...], caller: str) -> Any:
    """A dispatcher for these argument types alone, which "python" or a "pointer" calls."""
    global _fingerprints
    options, code = function.targetoptions | _WRAPPERS[caller], function.py_func.__code__
    with _lock, _collector_paused():
        _fingerprints = Fingerprints()
        tag = tag_of(_fingerprints.of(function, arguments, options, code.co_firstlineno))
        if tag not in _dispatchers:
            _dispatchers[tag] = _load_or_compile(function, tag, arguments, options)
        return _dispatchers[tag]


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes so many objects that looking for cycles takes a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _tagged(function: Compiled, tag: str) -> Any:
    """A copy to compile. Numba names cache files and symbols by its qualified name."""
    plain, inlined = function.py_func, numba.njit(inline="always")
    merged = {
        name: inlined(_tagged(helper, tag)) for name, helper in merged_helpers(function).items()
    }
    names = plain.__globals__ | merged
    copy = FunctionType(plain.__code__, names, None, plain.__defaults__, plain.__closure__)
    copy.__kwdefaults__, copy.__qualname__ = plain.__kwdefaults__, f"{tag}.{plain.__name__}"
    return copy


def _load_or_compile(
    compiled: Compiled, tag: str, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    function = _tagged(compiled, tag)

    def build(entry: CacheEntry | None) -> Any:
        with event.install_listener("numba:compile", watch := _Watch(entry)):
            try:
                dispatcher = numba.njit([arguments], cache=bool(entry), **options)(function)
            except Exception as error:
                if watch.allocator and _is_about_allocation(error):
                    raise _allocation_error(watch.allocator) from None
                raise
        if entry and watch.has_compiled:
            with contextlib.suppress(OSError):
                entry.seal()
        return dispatcher

    try:
        entry = CacheEntry(Path(numba.njit(cache=True)(function).stats.cache_path), tag)
        entry.discard_if_damaged()
        return build(entry)
    except (NumbaError, PluginError):
        raise
    except Exception as error:  # numba passes on whatever reading or writing its cache raises
        trouble = getattr(error, "strerror", None) or "no folder can hold it"
    dispatcher = build(None)
    if Path(function.__code__.co_filename).is_file():
        _say_once(
            f"monoreg cannot save its compiled code ({trouble}), so the next run compiles again. "
            "Set NUMBA_CACHE_DIR to a folder with room that you can write to."
        )
    return dispatcher


class _Watch(event.Listener):
    """Hears of each function that numba compiles, which it does only if the cache fails it."""

    def __init__(self, entry: CacheEntry | None) -> None:
        self._entry = entry
        self.has_compiled = False
        self.allocator: Any = None
        """The innermost function that failed because it may not allocate."""

    def on_start(self, started: Any) -> None:
        if not self.has_compiled:
            self.has_compiled = True
            _say_once("monoreg is compiling, which can take half a minute. Later runs skip this.")
            if self._entry:
                self._entry.discard()

    def on_end(self, ended: Any) -> None:
        function = ended.data["dispatcher"].py_func
        # The event's `is_failed` says the opposite of its documentation.
        if _is_about_allocation(sys.exception()) and function.__qualname__.startswith(tag_of("")):
            self.allocator = self.allocator or function


def _is_about_allocation(error: BaseException | None) -> bool:
    return any(words in str(error) for words in _ALLOCATION_ERRORS)


def _allocation_error(function: Any) -> PluginError:
    code = function.__code__
    return PluginError(
        f"The compiled function `{function.__name__}` ({code.co_filename}, line "
        f"{code.co_firstlineno}) creates or returns an array, a list or a string. Mark it "
        "`@jit(allocates=True)`, or write into an array that it is given, which is faster."
    )


@cache
def _say_once(message: str) -> None:
    """On standard error, unless the program has set up logging."""
    logging.getLogger("monoreg").warning(message)
