import numpy as np
import polars as pl
import pytest

from monitor.core.batch import Batch
from monitor.records import Records
from monitor.service.merging import Merger

LENGTH = 3000


def poll(partition, start, times, broken=False):
    offset = np.arange(start, start + len(times))
    partitions, names = np.full(len(times), partition), [f"{partition}:{o}" for o in offset]
    records = Records(names, names, [()] * len(names), partitions, offset, times)
    rejected = {row: name for row, name in enumerate(names) if broken or row % 50 == 7}
    frame = pl.DataFrame() if broken else pl.DataFrame({"name": names})
    return records, Batch(frame, partitions, offset, times, rejected)


def merged(times, chance):
    """Partition, offset and time of what comes out, when partitions come in uneven runs."""
    merger, read, out = Merger(), dict.fromkeys(range(len(times)), 0), []
    while unfinished := [p for p, at in read.items() if at < LENGTH]:
        p = int(chance.choice(unfinished))
        run = times[p][read[p] : read[p] + chance.integers(1, 600)]
        merger.add(*poll(p, read[p], run, broken=chance.random() < 0.1), now=0)
        read[p] += len(run)
        if released := merger.release(merger.horizon(p for p, at in read.items() if at < LENGTH)):
            records, batch = released
            names = [f"{p}:{o}" for p, o in zip(batch.partition, batch.offset, strict=True)]
            assert list(records.values) == names
            assert all(names[row] == reason for row, reason in batch.rejected.items())
            kept = set(range(len(batch))) - set(batch.rejected)
            assert all(batch.frame["name"][row] == names[row] for row in kept)
            out += zip(batch.partition, batch.offset, batch.time, strict=True)
        for p, first in merger.first_offsets().items():
            assert first == sum(row[0] == p for row in out)
    out = np.array(out)
    for p in read:
        assert out[out[:, 0] == p, 1].tolist() == list(range(LENGTH))
    return out


@pytest.mark.parametrize("seed", range(5))
def test_partitions_of_any_pace_come_out_in_time_order(seed):
    chance = np.random.default_rng(seed)
    times = [np.cumsum(chance.exponential(pace, LENGTH)) for pace in (1, 1, 0.1, 7)]
    assert np.all(np.diff(merged(times, chance)[:, 2]) >= 0)


@pytest.mark.parametrize("seed", range(5))
def test_wild_and_missing_times_do_not_upset_the_others(seed):
    chance = np.random.default_rng(seed)
    times = [np.arange(LENGTH, dtype=float) for _ in range(3)]
    for each in times:
        each[chance.choice(LENGTH, 30)] = chance.choice([-1e9, 1e12, np.nan], 30)
    out = merged(times, chance)
    lateness = np.maximum.accumulate(out[:, 1]) - out[:, 1]
    assert np.mean(lateness <= 5) > 0.9


def test_a_partition_far_ahead_is_asked_to_wait():
    merger = Merger()
    merger.add(*poll(0, 0, np.arange(140_000.0)), now=0)
    merger.add(*poll(1, 0, np.arange(10.0)), now=0)
    assert len(merger.release(merger.horizon([0, 1]))[1]) == 20
    assert merger.full(partitions=2) == {0}
    assert len(merger.release(merger.time_after(90))[1]) == 90
    assert len(merger.release(merger.horizon([]))[1]) == 139_900
    assert not merger.full(partitions=2)
