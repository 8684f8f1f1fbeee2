"""Values that are laid out in memory once, and then handled by pointer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import NativeValue, intrinsic, models, register_model, typeof_impl, unbox

from .decorator import jit


class PointerType(types.CPointer):
    """A pointer that Python can pass, to items of a given type."""

    def __hash__(self) -> int:
        return hash(self.name)  # numba's would visit every field, on each call from Python


register_model(PointerType)(models.PointerModel)


class Placed:
    """Items of one numba type, side by side from `address` on. Compiled code can index it."""

    def __init__(self, items: Sequence[Any], pointer_type: PointerType) -> None:
        self._items = items  # keeps alive what the memory points to
        self.pointer_type, self.address = pointer_type, 0
        self._memory = np.zeros((len(items), _item_size(self)), np.uint8)
        self.address = self._memory.ctypes.data
        for index, item in enumerate(items):
            _store_for(pointer_type)(self, index, item)


@cache
def _store_for(pointer_type: PointerType) -> Any:
    """Converts each item to the pointer's item type."""
    return _store.for_types((pointer_type, types.intp, pointer_type.dtype))


@typeof_impl.register(Placed)
def _type_of_placed(placed: Placed, context: Any) -> Any:
    return placed.pointer_type


@unbox(PointerType)
def _unbox(pointer_type: Any, placed: Any, unboxer: Any) -> Any:
    address = unboxer.pyapi.object_getattr_string(placed, "address")
    integer = unboxer.unbox(types.uintp, address).value
    unboxer.pyapi.decref(address)
    pointer = unboxer.builder.inttoptr(integer, unboxer.context.get_value_type(pointer_type))
    return NativeValue(pointer)


@intrinsic
def pointer_at(typing_context: Any, address: Any, item_type: Any) -> Any:
    """In compiled code, a pointer to the items of this type that start at an address."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(item_type.instance_type)(types.intp, item_type), generate


@intrinsic
def _second_offset(typing_context: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = context.get_value_type(types.intp)
        second = builder.gep(values[0], [ir.Constant(word, 1)])
        return builder.sub(builder.ptrtoint(second, word), builder.ptrtoint(values[0], word))

    return types.intp(pointer), generate


@jit
def _item_size(placed: Any) -> int:
    return _second_offset(placed)


@jit
def _store(placed: Any, index: int, item: Any) -> None:
    placed[index] = item
