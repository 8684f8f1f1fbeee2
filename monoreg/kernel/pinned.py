"""Named tuples of arrays, laid out in memory once and then handled by pointer.

Passing them by value, or in a typed list, would cost seconds to compile and time on every call.
"""

from __future__ import annotations

from typing import ClassVar, Generic, TypeVar

import numba

from monoreg.compiled.memory import Placed, PointerType

Item = TypeVar("Item")


class Pinned(Placed, Generic[Item]):
    """Tuples of the example's type. Compiled code indexes it as Python does."""

    _types: ClassVar[dict[type, PointerType]] = {}

    def __init__(self, items: list[Item], example: Item) -> None:
        self._items = items
        if numba.config.DISABLE_JIT:
            return
        if type(example) not in self._types:
            self._types[type(example)] = PointerType(numba.typeof(example))
        super().__init__(items, self._types[type(example)])

    def __getitem__(self, index: int) -> Item:
        return self._items[index]
