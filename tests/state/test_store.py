import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from monitor.errors import UserError
from monitor.state import FORMAT
from monitor.state.store import COPY, DATABASE, Store

OLD = {"stream/a": random.Random(1).randbytes(50_000), "offset/a/t/0": b"1"}
NEW = {"stream/a": random.Random(2).randbytes(50_000), "offset/a/t/0": b"2"}


@pytest.fixture
def folder(tmp_path):
    """Holds NEW, with OLD as its last good copy."""
    with Store(tmp_path) as store:
        store.commit(OLD)
    copy = (tmp_path / COPY).read_bytes()
    with Store(tmp_path) as store:
        store.commit(NEW)
    (tmp_path / COPY).write_bytes(copy)
    return tmp_path


def saved(folder):
    with Store(folder) as store:
        return dict(store.saved)


def test_parts_that_are_not_named_stay(folder):
    with Store(folder) as store:
        store.commit({"offset/a/t/0": b"3"})
    assert saved(folder) == NEW | {"offset/a/t/0": b"3"}


def test_other_tables_share_the_checkpoints_transaction(tmp_path):
    script = f"""
import os, pathlib
from monitor.state.store import Store
with Store(pathlib.Path({str(tmp_path)!r})) as store:
    store.db.execute("CREATE TABLE pending (id)")
    store.db.execute("INSERT INTO pending VALUES (1)")
    store.commit({{"offset": b"1"}})
    store.db.executemany("INSERT INTO pending VALUES (?)", [("x" * 999,)] * 9999)
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    with Store(tmp_path) as store:
        assert store.saved == {"offset": b"1"}
        assert store.db.execute("SELECT * FROM pending").fetchall() == [(1,)]


def test_only_the_owner_can_read_the_state_in_a_folder_that_is_open_to_all(folder):
    folder.chmod(0o755)
    with Store(folder) as store:
        store.commit(OLD)
        assert (folder / f"{DATABASE}-wal").stat().st_mode & 0o777 == 0o600
    assert {path.stat().st_mode & 0o777 for path in folder.glob("*.db")} == {0o600}


def test_a_second_user_of_the_folder_is_refused(folder):
    with Store(folder), pytest.raises(UserError, match="another monitor is using"):
        saved(folder)


@pytest.mark.parametrize("size", [0, 1, 100, 4096, 30_000, None])
def test_a_truncated_or_lost_database_gives_way_to_the_copy_loudly(folder, caplog, size):
    if size is None:
        (folder / DATABASE).unlink()
    else:
        os.truncate(folder / DATABASE, size)
    assert saved(folder) == OLD
    assert "LAST GOOD COPY" in caplog.text
    assert size is None or (folder / "damaged.db").stat().st_size == size
    caplog.clear()
    assert saved(folder) == OLD
    assert not caplog.text


def test_no_changed_byte_goes_into_a_baseline(folder):
    intact, chance = (folder / DATABASE).read_bytes(), random.Random(0)
    outcomes = []
    for place in chance.sample(range(100, len(intact)), 40):
        damaged = bytearray(intact)
        damaged[place] ^= 0x5A
        (folder / DATABASE).write_bytes(damaged)
        outcomes.append(saved(folder))
    assert all(outcome in (OLD, NEW) for outcome in outcomes)
    assert OLD in outcomes


def test_with_no_good_copy_nothing_is_overwritten(folder):
    for name in (DATABASE, COPY):
        os.truncate(folder / name, 5000)
    with pytest.raises(UserError, match=r"state.db is damaged.*last-good.db is damaged"):
        saved(folder)
    assert (folder / DATABASE).stat().st_size == 5000


def test_state_from_a_newer_release_is_refused_untouched(folder):
    with closing(sqlite3.connect(folder / DATABASE)) as db:
        db.execute(f"PRAGMA user_version={FORMAT + 1}")
    before = [(folder / name).read_bytes() for name in (DATABASE, COPY)]
    with pytest.raises(UserError, match="newer release"):
        saved(folder)
    assert [(folder / name).read_bytes() for name in (DATABASE, COPY)] == before


def test_a_full_disk_is_named_and_the_last_checkpoint_stays(folder):
    with pytest.raises(UserError, match="disk is full"), Store(folder) as store:
        store.db.execute("PRAGMA max_page_count=1")  # as many pages as it has
        store.commit({"offset/a/t/0": b"3", "stream/a": bytes(500_000)})
    assert saved(folder) == NEW


def test_a_folder_that_cannot_be_written_is_named(folder):
    if os.geteuid() == 0:  # whom no permission stops
        folder = folder / DATABASE / "inside"
    else:
        (folder / "lock").chmod(0o400)
    with pytest.raises(UserError, match=f"cannot write the state in {folder}"):
        saved(folder)
