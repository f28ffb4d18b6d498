"""One process's checkpoint: named parts in a SQLite database, replaced together or not at all."""

import fcntl
import logging
import os
import shutil
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from monitor.errors import UserError
from monitor.state import FORMAT
from monitor.state.parts import Changes, Part

log = logging.getLogger(__name__)

DATABASE, COPY = "state.db", "last-good.db"
COPY_SECONDS = 300


class Damaged(Exception):
    """A database that cannot be trusted."""


class Store:
    """Holds the folder's lock. Whatever else is written to `db` joins the next `commit`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._copier: threading.Thread | None = None
        self._next_copy = 0.0

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock = opened.enter_context((self._folder / "lock").open("a"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._changes = self._recover()
                self.db = sqlite3.connect(self._folder / DATABASE, isolation_level=None)
                opened.callback(self.db.close)
                self.db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; BEGIN")
                self.saved: Mapping[str, bytes] = _Saved(self.db)
            except BlockingIOError:
                hint = "give each its own state_dir, or set kafka.replicas"
                raise UserError(f"another monitor is using {self._folder}; {hint}") from None
            except (OSError, sqlite3.Error) as error:
                raise self._unwritable(error) from None
            self._opened = opened.pop_all()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._copier:
            self._copier.join()
        self._opened.close()
        if isinstance(error, sqlite3.Error):
            raise self._unwritable(error) from None

    def write(self, parts: Mapping[str, Part]) -> None:
        """Adds to the next `commit`, so that a checkpoint need never be in memory as a whole."""
        rows = [(name, data, zlib.crc32(data)) for name, data in self._changes.among(parts).items()]
        self.db.executemany("INSERT OR REPLACE INTO checkpoint VALUES (?, ?, ?)", rows)

    def commit(self, parts: Mapping[str, Part]) -> None:
        """Durable on return. Parts that are not named stay as they were."""
        self.write(parts)
        self.db.execute("COMMIT")
        self.db.execute("BEGIN")
        if time.monotonic() >= self._next_copy:
            self._next_copy = float("inf")
            self._copier = threading.Thread(target=self._keep_copy, name="copy")
            self._copier.start()

    def _recover(self) -> Changes:
        database, copy = self._folder / DATABASE, self._folder / COPY
        if not database.exists() and not copy.exists():
            _create(database)
        try:
            return Changes(read(database))
        except Damaged as damage:
            try:
                changes = Changes(read(copy))
            except Damaged as also:
                hint = "restore the folder, or move it away to start afresh"
                raise UserError(f"{damage}, and {also}; {hint}") from None
            log.error(
                "%s. GOING BACK TO THE LAST GOOD COPY, of %s: records since then are read again, "
                "and their alerts may be repeated",
                *(damage, time.ctime(copy.stat().st_mtime)),
            )
        for suffix in ("", "-wal", "-shm"):
            if (path := self._folder / f"{DATABASE}{suffix}").exists():
                path.replace(self._folder / f"damaged.db{suffix}")
        _install(Path(shutil.copy(copy, _draft(database))), database)
        return changes

    def _keep_copy(self) -> None:
        """On its own thread and connection, since pending labels can make the database large."""
        began, copy = time.monotonic(), self._folder / COPY
        try:
            draft = _draft(copy)
            with closing(sqlite3.connect(self._folder / DATABASE)) as source:
                source.execute("VACUUM INTO ?", [str(draft)])
            for _ in read(draft):
                pass
            _install(draft, copy)
        except (OSError, sqlite3.Error, Damaged) as error:
            log.error("the last good copy in %s could not be renewed: %s", self._folder, error)
            copy.with_suffix(".new").unlink(missing_ok=True)
        self._next_copy = time.monotonic() + max(COPY_SECONDS, 100 * (time.monotonic() - began))

    def _unwritable(self, error: Exception) -> UserError:
        cause = getattr(error, "strerror", error)
        hint = "make room, mend its rights or set state_dir; the last checkpoint is intact"
        return UserError(f"cannot write the state in {self._folder}: {cause}; {hint}")


class _Saved(Mapping[str, bytes]):
    """The parts, each fetched when it is wanted."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def __getitem__(self, name: str) -> bytes:
        for (data,) in self._db.execute("SELECT data FROM checkpoint WHERE name = ?", [name]):
            return bytes(data)
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (name for (name,) in self._db.execute("SELECT name FROM checkpoint"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def read(path: Path) -> Iterator[tuple[str, bytes]]:
    """A database's checkpoint, verified part by part. Changes nothing in it."""
    if not path.exists():
        raise Damaged(f"{path} is missing")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            [(version,)] = db.execute("PRAGMA user_version")
            if version > FORMAT:
                hint = "run that release, or set another state_dir"
                raise UserError(f"{path} was written by a newer release; {hint}")
            if db.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
                raise Damaged(f"{path} is damaged (it fails SQLite's check)")
            for name, data, crc in db.execute("SELECT name, data, crc FROM checkpoint"):
                if zlib.crc32(data) != crc:
                    raise Damaged(f"{path} is damaged (a part fails its checksum)")
                yield name, data
    except sqlite3.Error as error:
        damage = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        if error.sqlite_errorcode not in damage:
            raise
        raise Damaged(f"{path} is damaged ({error})") from None


def _create(database: Path) -> None:
    """Whole or absent, so that an empty file is known to be a damaged one."""
    draft = _draft(database)
    with closing(sqlite3.connect(draft)) as db:
        db.execute("CREATE TABLE checkpoint (name TEXT PRIMARY KEY, data BLOB, crc INTEGER)")
        db.execute(f"PRAGMA user_version={FORMAT}")
    _install(draft, database)


def _draft(path: Path) -> Path:
    """An empty file for its owner alone, since it will hold records and the folder may be open."""
    draft = path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    return draft


def _install(draft: Path, path: Path) -> None:
    _sync(draft)
    draft.replace(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
