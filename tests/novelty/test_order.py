"""Running levels and runs."""

import itertools

import numpy as np
import pytest
from msgspec.structs import replace

from monitor.core.packing import pack
from monitor.core.rows import Rows
from monitor.core.summarising.order import Order
from tests.novelty.baselines import Baseline


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(3000) < 0.1, np.nan, rng.integers(0, 3, 3000))
    first = Baseline({"v": values, "pump": rng.choice(list("abcdef"), 3000)}, "zscore").first
    return replace(first, partition=rng.integers(0, 3, 3000))


def followed(values):
    return Baseline({"v": values}, "zscore", ordered=True, features="v").first


@pytest.mark.parametrize("room", [200_000, 17, 1])
def test_batches_do_not_matter_even_when_memory_runs_out(rows, room, monkeypatch):
    monkeypatch.setattr("monitor.core.summarising.order.MOST_CELLS", room)
    order, edges = Order(), [0, 1, 1, 40, 1000, 3000]
    parts = [order.follow(rows[a:b], 0, True) for a, b in itertools.pairwise(edges)]
    assert pack(Rows.join(parts)) == pack(Order().follow(rows, 0, True))
    assert len(order.sources) <= room


def test_each_segment_of_each_partition_is_its_own_signal(rows):
    own = (rows.partition == 1) & (rows.words[:, 0] == "c")
    assert pack(Order().follow(rows, 0, True)[own]) == pack(Order().follow(rows[own], None, True))


def test_partitions_are_handed_over_whole(rows):
    order = Order()
    order.follow(rows, 0, True)
    assert [len(order.part(partition).sources) for partition in range(4)] == [6, 6, 6, 0]
    assert pack(Order.join([order.part(partition) for partition in (2, 3, 0, 1)])) == pack(order)


def test_runs_count_repeats_across_gaps():
    assert followed([1.0, 1, np.nan, 1, 2, 2.0]).runs[:, 0].tolist() == [0, 1, 0, 2, 0, 1]


def test_the_level_follows_a_step_and_the_share_of_a_coarse_sensor_but_not_a_spike():
    values = np.r_[np.zeros(100), 1e9, np.zeros(99), np.full(100, 5.0)]
    assert followed(values).smooth[[101, 199, 299], 0] == pytest.approx([0, 0, 5], abs=1e-3)
    blips = np.tile([20.0, 20, 20, 21], 100)
    assert followed(blips).smooth[200:].mean() == pytest.approx(20.25, abs=0.01)


def test_spikes_that_keep_coming_do_not_move_the_level():
    chance = np.random.default_rng(0)
    values = chance.normal(size=5000)
    values[200:] += 30 * (chance.random(4800) < 0.02)
    assert np.abs(followed(values).smooth[200:]).max() < 1.5
