"""Guards the files of numba's disk cache.

Each function is cached under a tag that holds its fingerprint, so a file's name never stands for
two kinds of machine code, whichever writes fail or overlap. Numba runs what it finds unchecked, so
an entry counts only beside its seal: an empty file whose name holds the entry's checksum.
"""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections import defaultdict
from pathlib import Path

MOST_BYTES = 32 * 2**20
"""In one folder. Beyond it, the entries that have gone unused longest are deleted."""

_TAG = re.compile(r"monoreg_[0-9a-f]{24}")


def tag_of(fingerprint: str) -> str:
    return f"monoreg_{fingerprint}"


class CacheEntry:
    """The files of one function for one list of argument types. Methods may raise `OSError`."""

    def __init__(self, folder: Path, tag: str) -> None:
        self._folder, self._tag = folder, tag

    def discard_if_damaged(self) -> None:
        seal = self._seal_path()
        if not seal.exists():
            self.discard()
            return
        with contextlib.suppress(OSError):  # another user's seal
            seal.touch()

    def discard(self) -> None:
        for path in self._files() + list(self._folder.glob(f"{self._tag}.*.seal")):
            path.unlink(missing_ok=True)

    def seal(self) -> None:
        """Vouch for the files that numba has just written, and make room for them."""
        if self._files():
            self._seal_path().touch()
            _trim(self._folder)

    def _files(self) -> list[Path]:
        return sorted(self._folder.glob(f"*.{self._tag}.*.nb[ic]"))

    def _seal_path(self) -> Path:
        checksum = hashlib.sha256()
        for path in self._files():
            with contextlib.suppress(OSError):  # then no seal matches
                checksum.update(path.read_bytes())
        return self._folder / f"{self._tag}.{checksum.hexdigest()[:24]}.seal"


def _trim(folder: Path) -> None:
    entries = defaultdict(list)
    for path in folder.iterdir():
        if tag := _TAG.search(path.name):
            with contextlib.suppress(FileNotFoundError):  # another process is trimming too
                status = path.stat()
                entries[tag[0]].append((status.st_mtime, status.st_size, path))
    total = 0
    for files in sorted(entries.values(), key=max, reverse=True):
        total += sum(size for _, size, _ in files)
        if total > MOST_BYTES:
            for _, _, path in files:
                path.unlink(missing_ok=True)
