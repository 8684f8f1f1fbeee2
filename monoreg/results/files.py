"""Writes a file so that it appears whole or not at all."""

from __future__ import annotations

import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monoreg.errors import InputError

FilePath = str | os.PathLike[str]


def writable(path: FilePath) -> Path:
    """The file that a path stands for, through `~` and links, if it can be written."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if not os.path.isdir(target.parent):
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if os.path.exists(target) and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not an ordinary file. Give a file's name.")
    if not all(
        os.access(each, os.W_OK) for each in (target.parent, target) if os.path.exists(each)
    ):
        raise InputError(f"Cannot write {path}: it is read-only. Choose another place.")
    return target


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only if the block ends well."""
    target = writable(path)
    # Not from tempfile, whose files and folders would pass on their owner-only permissions.
    draft = target.with_name(f".monoreg-{secrets.token_hex(8)}")
    try:
        try:
            draft.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file is as it was."
        ) from error


@contextmanager
def buffered(path: FilePath) -> Iterator[io.BytesIO]:
    """Memory to write to, which then becomes the file. It is for libraries that mishandle a full
    disk or a path that is not ASCII."""
    content = io.BytesIO()
    yield content
    with replacing(path) as draft:
        draft.write_bytes(content.getbuffer())
