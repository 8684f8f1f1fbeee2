"""The file around a saved fit: netCDF4, followed by a line with the SHA-256 of all before it.

The checksum is tested before netCDF sees a byte, since a damaged file can hang that library.
Every format, present and future, keeps that line and the attribute `monoreg_format`.
"""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from monoreg.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

Arrays = dict[str, NDArray[Any]]

FORMAT = 1
_SEAL = b"\nmonoreg sha256 "
_SEAL_LENGTH = len(_SEAL) + 64
_NETCDF4 = b"\x89HDF"
_lock = threading.Lock()  # netCDF and HDF5 are not safe for threads


def write(path: Path, header: str, arrays: Arrays, posterior: xr.Dataset) -> None:
    """Not through xarray, whose writer can be left waiting on its own lock by Ctrl-C."""
    import netCDF4

    try:
        with _lock, netCDF4.Dataset(path, "w") as root:
            root.setncatts({"monoreg_format": FORMAT, "monoreg": header})
            fit, labelled = root.createGroup("fit"), root.createGroup("posterior")
            for name, array in arrays.items():
                _add(fit, name, [f"{name}_{axis}" for axis in range(array.ndim)], array)
            for label, variable in posterior.variables.items():
                _add(labelled, label, variable.dims, variable.values).setncatts(variable.attrs)
            if extra := [str(label) for label in posterior.coords if label not in posterior.dims]:
                labelled.coordinates = " ".join(extra)
    except RuntimeError as error:  # how netCDF reports a full disk
        raise OSError(f"{error} (is the disk full?)") from error
    seal(path)


def _add(group: Any, name: Hashable, dimensions: Sequence[Hashable], array: NDArray[Any]) -> Any:
    for dimension, size in zip(dimensions, array.shape, strict=True):
        if dimension not in group.dimensions:
            group.createDimension(dimension, size)
    variable = group.createVariable(name, array.dtype, dimensions, fill_value=False)
    if array.size:
        variable[...] = array
    return variable


def seal(path: Path) -> None:
    with path.open("r+b") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        file.write(_SEAL + digest.encode())


def is_sealed(path: Path) -> bool:
    """Whether a file ends as a saved fit does."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _SEAL_LENGTH))
        return file.read().startswith(_SEAL)


def read(path: Path) -> tuple[str, Arrays]:
    """The header and the arrays of a file that is whole."""
    import netCDF4

    content = _verified(path)
    with _lock, netCDF4.Dataset("fit", memory=content) as root:
        if root.monoreg_format > FORMAT:
            raise InputError(
                f"A newer monoreg saved it, in format {root.monoreg_format}, and this one reads "
                f"formats up to {FORMAT}. Upgrade monoreg."
            )
        root.set_auto_maskandscale(False)
        return root.monoreg, {name: array[...] for name, array in root["fit"].variables.items()}


def _verified(path: Path) -> bytes:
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
