"""Named tuples of arrays, laid out in memory once and then handled by pointer.

Passing them by value, or in a typed list, would cost seconds to compile and time on every call.
"""

from __future__ import annotations

from typing import Any, ClassVar, Generic, TypeVar

import numba
import numpy as np
from numba import types
from numba.core.registry import cpu_target
from numba.extending import NativeValue, models, register_model, unbox

from monoreg.compiled import jit

Item = TypeVar("Item")


class _PinnedType(types.CPointer):
    """A pointer that Python can pass."""


@register_model(_PinnedType)
class _PinnedModel(models.PointerModel):
    pass


@unbox(_PinnedType)
def _unbox(kind: Any, pinned: Any, unboxer: Any) -> Any:
    address = unboxer.pyapi.object_getattr_string(pinned, "address")
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(unboxer.builder.bitcast(pointer, unboxer.context.get_value_type(kind)))


@jit
def _store(pinned: Any, index: int, item: Any) -> None:
    pinned[index] = item


class Pinned(Generic[Item]):
    """Tuples of one type. Compiled code indexes it as Python does."""

    _types: ClassVar[dict[type, tuple[Any, int]]] = {}

    def __init__(self, items: list[Item], example: Item) -> None:
        self._items = items  # keeps the arrays alive
        if numba.config.DISABLE_JIT:
            return
        if type(example) not in self._types:
            item, context = numba.typeof(example), cpu_target.target_context
            size = context.get_abi_sizeof(context.get_data_type(item))
            self._types[type(example)] = _PinnedType(item), size
        self._numba_type_, size = self._types[type(example)]
        self._memory = np.zeros((len(items), size), np.uint8)
        self.address = self._memory.ctypes.data
        for index, item in enumerate(items):
            _store(self, index, item)

    def __getitem__(self, index: int) -> Item:
        return self._items[index]
