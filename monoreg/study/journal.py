"""A study's file: an SQLite database of its settings and finished replicates, all as JSON.

Each replicate is a transaction, so a study that is killed keeps whole replicates only.
"""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from monoreg.errors import InputError
from monoreg.results.files import FilePath, writable

from .replicate import Record

FORMAT = 1
APPLICATION = int.from_bytes(b"mnrg")
Header = dict[str, Any]


class Journal:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def create(self, header: Header) -> None:
        """Lay out a file that is empty, and leave any other as it is."""
        with self._connection as database:
            database.execute("BEGIN IMMEDIATE")
            if not self._value("SELECT count(*) FROM sqlite_master"):
                database.execute(f"PRAGMA application_id = {APPLICATION}")
                database.execute(f"PRAGMA user_version = {FORMAT}")
                database.execute("CREATE TABLE study (header TEXT)")
                database.execute(
                    "CREATE TABLE replicates (scenario TEXT, replicate INTEGER, record TEXT,"
                    " PRIMARY KEY (scenario, replicate))"
                )
                database.execute("INSERT INTO study VALUES (?)", [json.dumps(header)])

    def header(self) -> Header:
        if self._value("PRAGMA application_id") != APPLICATION:
            raise sqlite3.DatabaseError("it is not a monoreg study")
        if (found := self._value("PRAGMA user_version")) > FORMAT:
            raise sqlite3.DatabaseError(
                f"a newer monoreg saved it, in format {found}, and this one reads formats up to "
                f"{FORMAT}. Upgrade monoreg"
            )
        return json.loads(self._value("SELECT header FROM study"))

    def records(self) -> dict[tuple[str, int], Record]:
        rows = self._connection.execute("SELECT scenario, replicate, record FROM replicates")
        return {(scenario, replicate): json.loads(record) for scenario, replicate, record in rows}

    def add(self, scenario: str, replicate: int, record: Record) -> None:
        # A second run on the same file may have got here first, with the same result.
        try:
            self._connection.execute(
                "INSERT OR IGNORE INTO replicates VALUES (?, ?, ?)",
                [scenario, replicate, json.dumps(record)],
            )
        except sqlite3.OperationalError as error:
            raise sqlite3.OperationalError(
                f"{error}. It keeps the earlier replicates, so once the disk has room, the same "
                "call resumes"
            ) from error

    def _value(self, query: str) -> Any:
        return self._connection.execute(query).fetchone()[0]


@contextmanager
def opened(path: FilePath | None, *, write: bool) -> Iterator[Journal]:
    """The journal in a file, or in memory if there is no path."""
    if path is None:
        target = ":memory:"
    elif write:
        target = str(writable(path))
    elif not os.path.isfile(target := os.path.expanduser(path)):
        raise InputError(f"There is no file {path}.")
    try:
        # SQLite would take a file of one byte for an empty database, and write over it.
        if path is not None and Path(target).is_file() and Path(target).stat().st_size == 1:
            raise sqlite3.DatabaseError("it is not a monoreg study")
        with closing(sqlite3.connect(target, timeout=60, isolation_level=None)) as connection:
            yield Journal(connection)
    except (sqlite3.Error, json.JSONDecodeError) as error:
        raise InputError(f"Cannot use {path} as a study's file: {error}.") from error
