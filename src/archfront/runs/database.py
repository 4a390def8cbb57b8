"""`run.db`: a run's facts and trials in SQLite."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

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
    Reading never opens the file for writing: where locks do not reach, that could undo a write in progress.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self, facts: Mapping[str, Any], trials: Iterable[Trial] = ()) -> None:
        """The file appears whole, with these in it."""
        with self._explained(), TemporaryDirectory() as folder:
            with closing(sqlite3.connect(draft := Path(folder, self.path.name))) as connection, connection:
                connection.executescript(SCHEMA)
                _put(connection, facts, trials)
            write_whole(self.path, draft.read_bytes())

    def check(self) -> None:
        with self._reading() as connection:
            if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(" ".join(verdict.split()))
            for (text,) in connection.execute("SELECT json FROM facts UNION ALL SELECT json FROM trials"):
                json.loads(text)

    def fact(self, name: str) -> Any:
        with self._reading() as connection:
            row = connection.execute("SELECT json FROM facts WHERE name = ?", [name]).fetchone()
            return row and json.loads(row[0])

    def write(self, facts: Mapping[str, Any], trials: Iterable[Trial] = ()) -> None:
        with self._writing() as connection:
            _put(connection, facts, trials)

    def trials(self) -> list[Trial]:
        with self._reading() as connection:
            rows = connection.execute("SELECT number, state, json FROM trials ORDER BY number").fetchall()
            return [Trial(number, state, **json.loads(rest)) for number, state, rest in rows]

    def set_trial(self, trial: Trial) -> None:
        self.write({}, [trial])

    def interrupt_running(self) -> None:
        with self._writing() as connection:
            connection.execute("UPDATE trials SET state = 'interrupted' WHERE state = 'running'")

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), _last_commit(self.path) as connection:
            self._check_version(connection)
            yield connection

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """For the holder of the run's lock. This also rolls back a write that a crash cut short."""
        with self._explained(), closing(_connect(self.path, "rw")) as connection, connection:
            self._check_version(connection)
            connection.execute("PRAGMA synchronous = EXTRA")  # or a power cut may undo the last commit
            yield connection

    def _check_version(self, connection: sqlite3.Connection) -> None:
        if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise InputError(f"{self.path} has the newer format version {version}: upgrade archfront")
        if not version:
            raise sqlite3.DatabaseError("it is not a run's database")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (sqlite3.DatabaseError, ValueError, TypeError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(NOT_THE_FILES_FAULT):
                raise SearchError(f"cannot use {self.path} ({error}): check the room and the rights there") from None
            raise InputError(f"{self.path} is damaged ({error}): restore it from a copy") from None


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    """Never creates the file. The separators are escaped too, or SQLite would refuse a UNC path's server as a host."""
    return sqlite3.connect(f"file:{quote(os.fsencode(path), safe='')}?mode={mode}", uri=True, timeout=30)


@contextmanager
def _last_commit(path: Path) -> Iterator[sqlite3.Connection]:
    """Read-only. SQLite reads no file with an unfinished write until it has rolled that back, so it gets a copy."""
    while True:
        with closing(_connect(path, "ro")) as connection:
            if _begins_reading(connection):
                yield connection
                return
        with TemporaryDirectory() as folder:
            if copy := _copied_with_journal(path, Path(folder)):
                with closing(_connect(copy, "rw")) as connection:
                    yield connection
                return


def _begins_reading(connection: sqlite3.Connection) -> bool:
    try:
        connection.executescript("BEGIN; PRAGMA user_version")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname == "SQLITE_READONLY_ROLLBACK":
            return False
        raise
    return True


def _copied_with_journal(path: Path, folder: Path) -> Path | None:
    """None if the writer is alive after all and has gone on, so that the two might not belong together."""
    journal = Path(f"{path.resolve()}-journal")
    with suppress(FileNotFoundError):
        before, content = journal.read_bytes(), path.read_bytes()
        if journal.read_bytes() == before:
            write_whole(folder / f"{path.name}-journal", before)
            write_whole(folder / path.name, content)
            return folder / path.name
    return None


def _put(connection: sqlite3.Connection, facts: Mapping[str, Any], trials: Iterable[Trial]) -> None:
    rows = [(name, json.dumps(value)) for name, value in facts.items()]
    connection.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows)
    for trial in trials:
        rest = json.dumps({part.name: getattr(trial, part.name) for part in fields(trial)[2:]})
        connection.execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?)", [trial.number, trial.state, rest])
    if "spec" in facts:  # an earlier release would misread it, and the version keeps it from trying
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
