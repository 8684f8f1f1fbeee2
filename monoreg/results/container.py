"""The file around a saved fit: netCDF4, followed by a line with the SHA-256 of all before it.

The checksum is tested before HDF5 sees a byte, since a damaged file can hang that library.
Every format, present and future, keeps that line and the attribute `monoreg_format`.

The bytes are made and read in memory by h5py, which locks each of its calls. The netCDF library
does not, so it crashes when another thread uses it, and on Windows it fails on non-ASCII paths.
"""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from monoreg.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

Arrays = dict[str, NDArray[Any]]

FORMAT = 2
_SEAL = b"\nmonoreg sha256 "
_SEAL_LENGTH = len(_SEAL) + 64
_NETCDF4 = b"\x89HDF"


def encode(header: str, arrays: Arrays, posterior: xr.Dataset) -> bytes:
    """Not through xarray, whose writer can be left waiting on its own lock by Ctrl-C."""
    import h5netcdf

    content = io.BytesIO()
    with h5netcdf.File(content, "w") as root:
        root.attrs.update({"monoreg_format": FORMAT, "monoreg": header})
        fit, labelled = root.create_group("fit"), root.create_group("posterior")
        for name, array in arrays.items():
            _add(fit, name, [f"n{size}_{axis}" for axis, size in enumerate(array.shape)], array)
        for label, variable in posterior.variables.items():
            _add(labelled, label, variable.dims, variable.values).attrs.update(variable.attrs)
        labelled.attrs.update(posterior.attrs)
        if extra := [str(label) for label in posterior.coords if label not in posterior.dims]:
            labelled.attrs["coordinates"] = " ".join(extra)
    return sealed(content.getvalue())


def _add(group: Any, name: Hashable, dimensions: Sequence[Hashable], array: NDArray[Any]) -> Any:
    import h5py

    for dimension, size in zip(dimensions, array.shape, strict=True):
        if dimension not in group.dimensions:
            group.dimensions[dimension] = size
    if array.dtype.kind in "OU":
        array = array.astype(h5py.string_dtype())
    return group.create_variable(name, dimensions, array.dtype, array if array.size else None)


def sealed(content: bytes) -> bytes:
    return content + _SEAL + hashlib.sha256(content).hexdigest().encode()


def is_sealed(path: Path) -> bool:
    """Whether a file ends as a saved fit does."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _SEAL_LENGTH))
        return file.read().startswith(_SEAL)


def decode(content: bytes) -> tuple[int, str, Arrays]:
    """The format, the header and the arrays."""
    import h5py

    with h5py.File(io.BytesIO(content)) as root:
        if (found := root.attrs["monoreg_format"].item()) > FORMAT:
            raise InputError(
                f"A newer monoreg saved it, in format {found}, and this one reads formats up to "
                f"{FORMAT}. Upgrade monoreg."
            )
        arrays = {name: array[...] for name, array in root["fit"].items() if not array.is_scale}
        return found, np.ravel(root.attrs["monoreg"]).item(), arrays


def posterior(content: bytes) -> xr.Dataset:
    import xarray as xr

    return xr.load_dataset(io.BytesIO(content), engine="h5netcdf", group="posterior")


def verified(path: Path) -> bytes:
    """The content of a file that is whole."""
    if is_sealed(path):
        content = path.read_bytes()
        digest = hashlib.sha256(memoryview(content)[:-_SEAL_LENGTH]).hexdigest()
        if content.endswith(digest.encode()):
            return content
    else:
        with path.open("rb") as file:
            start = file.read(2**20)
        if not start:
            raise InputError("It is empty, so it is not a monoreg fit.")
        if not (start.startswith(_NETCDF4) and b"monoreg_format" in start):
            raise InputError("It is not a monoreg fit. Give a file that `save` or `--out` wrote.")
    raise InputError(
        "It is damaged: it was cut short or changed after it was saved. "
        "Use another copy, or fit the model again."
    )
