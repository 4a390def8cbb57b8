"""`run.db`: a run's facts and trials in SQLite."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from archfront.errors import InputError, SearchError
from archfront.files import write_whole
from archfront.runs.trial import Trial

FORMAT_VERSION = 2  # `format_1.py` reads version 1
NOT_THE_FILES_FAULT = tuple(f"SQLITE_{name}" for name in ("BUSY", "CANTOPEN", "FULL", "IOERR", "PERM", "READONLY"))
SCHEMA = f"""
BEGIN;
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE trials (number INTEGER PRIMARY KEY, state TEXT NOT NULL, json TEXT NOT NULL);
COMMIT;
"""


class Database:
    """Each call is one transaction on its own connection, so a reader never blocks a search for long.

    The journal stays in SQLite's default mode: its write-ahead log does not work on network file systems.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self, facts: Mapping[str, Any], trials: Iterable[Trial] = ()) -> None:
        """The file appears whole, with these in it."""
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.executescript(SCHEMA)
            with connection:
                _put(connection, facts, trials)
            write_whole(self.path, connection.serialize())

    def check(self) -> None:
        with self._connected() as connection:
            if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(" ".join(verdict.split()))
            for (text,) in connection.execute("SELECT json FROM facts UNION ALL SELECT json FROM trials"):
                json.loads(text)

    def fact(self, name: str) -> Any:
        with self._connected() as connection:
            row = connection.execute("SELECT json FROM facts WHERE name = ?", [name]).fetchone()
            return row and json.loads(row[0])

    def write(self, facts: Mapping[str, Any], trials: Iterable[Trial] = ()) -> None:
        with self._connected() as connection:
            _put(connection, facts, trials)

    def trials(self) -> list[Trial]:
        with self._connected() as connection:
            rows = connection.execute("SELECT number, state, json FROM trials ORDER BY number").fetchall()
            return [Trial(number, state, **json.loads(rest)) for number, state, rest in rows]

    def set_trial(self, trial: Trial) -> None:
        self.write({}, [trial])

    def interrupt_running(self) -> None:
        with self._connected() as connection:
            connection.execute("UPDATE trials SET state = 'interrupted' WHERE state = 'running'")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            uri = f"{self.path.absolute().as_uri()}?mode=rw"  # never creates the file; read-only if it must be
            with closing(sqlite3.connect(uri, uri=True, timeout=30)) as connection, connection:
                if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
                    raise InputError(f"{self.path} has the newer format version {version}: upgrade archfront")
                if not version:
                    raise sqlite3.DatabaseError("it is not a run's database")
                connection.execute("PRAGMA synchronous = EXTRA")  # or a power cut may undo the last commit
                yield connection
        except InputError:
            raise
        except (sqlite3.DatabaseError, ValueError, TypeError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(NOT_THE_FILES_FAULT):
                raise SearchError(f"cannot use {self.path} ({error}): check the room and the rights there") from None
            raise InputError(f"{self.path} is damaged ({error}): restore it from a copy") from None


def _put(connection: sqlite3.Connection, facts: Mapping[str, Any], trials: Iterable[Trial]) -> None:
    rows = [(name, json.dumps(value)) for name, value in facts.items()]
    connection.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows)
    for trial in trials:
        rest = json.dumps({part.name: getattr(trial, part.name) for part in fields(trial)[2:]})
        connection.execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?)", [trial.number, trial.state, rest])
    if "spec" in facts:  # an earlier release would misread it, and the version keeps it from trying
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
