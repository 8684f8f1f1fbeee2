"""Draws that print as their table. This imports xarray, so import it late."""

from __future__ import annotations

import xarray as xr

from .intervals import summarize


class Doses(xr.DataArray):
    """Arrays that are computed from it print as any other, since its caption is not theirs."""

    __slots__ = ("_is_answer",)

    @classmethod
    def of(cls, draws: xr.DataArray) -> Doses:
        answer = cls(draws)
        answer._is_answer, answer.encoding = True, draws.encoding
        return answer

    def __repr__(self) -> str:
        if not hasattr(self, "_is_answer"):
            return repr(xr.DataArray(self))
        sizes = ", ".join(f"{name}: {size}" for name, size in self.sizes.items())
        return f"{summarize(self)!r}\nA DataArray of draws ({sizes})."

    def _repr_html_(self) -> str:
        shown = summarize(self) if hasattr(self, "_is_answer") else xr.DataArray(self)
        return shown._repr_html_() or ""
