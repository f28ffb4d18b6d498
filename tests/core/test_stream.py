"""Windows, stages, saved state, and the laws that hold however records are cut into batches."""

import itertools
import re

import msgspec
import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from monitor.core.drift import distances
from monitor.core.packing import pack, unpack
from monitor.core.summarising.summariser import Delta, Summariser
from tests.core.streams import (
    COUNTED,
    DAY,
    HOUR,
    MONDAY,
    TIMED,
    batch_of,
    feed,
    firing,
    normals,
    run,
    start,
    story,
    times,
)


def eventful(seed):
    """Three partitions, with drift, a fault, a new field and rejected records."""
    rng, ts = np.random.default_rng(seed), times(2, 300, seed)
    n = len(ts)
    columns = {"ts": ts, **normals(n, seed), "way": rng.choice(["x", "y", "z"], n)}
    columns["a"][9000:11_000] += 1
    columns["b"][12_000:12_700] = 0.5
    columns["late"] = np.where(np.arange(n) > 7000, rng.normal(size=n), np.nan)
    rejected = dict.fromkeys(rng.choice(n, 20).tolist(), "malformed")
    return msgspec.structs.replace(
        batch_of(columns), partition=rng.integers(0, 3, n), rejected=rejected
    )


@pytest.mark.parametrize(
    ("seed", "settings"),
    list(
        enumerate(
            [
                TIMED,
                {**TIMED, "warmup": "18.5h", "domain": "physical", "segment": "way"},
                {"window": 170, "warmup": 4321},
                {"window": 100, "detector": "adwin", "accept_after": 10},
            ]
        )
    ),
)
def test_neither_batch_cuts_nor_restarts_change_anything(seed, settings):
    batch, rng = eventful(seed), np.random.default_rng(seed)
    stream = start(**settings)
    stream.tick(0, dict.fromkeys(range(3), False))
    saved = stream.save()
    whole = stream.feed(batch, explain=True)

    parts, cuts = [], [0, *np.unique(rng.integers(1, len(batch), 40)).tolist(), len(batch)]
    for begin, end in itertools.pairwise(cuts):
        stream = start(saved, **settings)
        parts.append(stream.feed(batch.slice(begin, end), explain=True))
        saved = stream.save()
    assert len(firing(whole.alerts)) >= 2
    assert [alert for part in parts for alert in part.alerts] == whole.alerts
    np.testing.assert_array_equal(np.concatenate([part.score for part in parts]), whole.score)
    flags = {at + row: f for at, p in zip(cuts, parts, strict=False) for row, f in p.flags.items()}
    assert flags == whole.flags and set(flags) == set(np.flatnonzero(whole.novel))


def test_summaries_made_apart_give_the_verdict_of_one_process():
    ts = times(3, 300)
    columns = {"ts": ts, **normals(len(ts))}
    columns["a"][ts >= MONDAY + 60 * HOUR] += 1
    batch = msgspec.structs.replace(batch_of(columns), partition=np.arange(len(ts)) // 50 % 2)
    alone, judge, alerts = start(**TIMED), start(**TIMED), []
    replicas = [Summariser(), Summariser()]
    for stream in (alone, judge):
        stream.tick(0, {0: False, 1: False})
    for at in range(0, len(batch), 50):
        delta, _ = replicas[at // 50 % 2].feed(batch.slice(at, at + 50), judge.lens, judge.settings)
        alerts += judge.absorb(unpack(pack(delta), Delta))
    assert (
        [(a.kind, a.time) for a in alerts]
        == [(a.kind, a.time) for a in alone.feed(batch).alerts]
        != []
    )
    counts = [[point.records for point in each.snapshot().timeline] for each in (alone, judge)]
    assert counts[0] == counts[1]


@pytest.mark.parametrize(("warmup", "first"), [(None, 1000), (1, 1), (150, 150), (6789, 6789)])
def test_scores_begin_exactly_where_the_warmup_ends(warmup, first):
    score = start(window=500, warmup=warmup).feed(batch_of(normals(8000))).score
    assert np.isnan(score[:first]).all() and np.isfinite(score[first:]).all()


def test_a_warmup_in_time_ends_at_its_moment_even_inside_a_window():
    ts = times(1, 1000)
    score = start(warmup="150m", **TIMED).feed(batch_of({"ts": ts, **normals(len(ts))})).score
    np.testing.assert_array_equal(np.isfinite(score), ts >= ts[0] + 9000)


def test_the_stages_follow_each_other():
    stream, stages = start(window=100), []
    for seed in range(4):
        feed(stream, normals(600, seed))
        stages.append(stream.snapshot().stage)
    assert stages == ["warming_up", "scoring", "scoring", "judging"]


def test_fields_are_inferred_over_the_warmup_and_not_from_the_first_record():
    rng, n = np.random.default_rng(0), 2000
    ts = times(5, 20)[:n]
    columns = {
        "ts": ts,
        "amount": ["n/a", *map(str, rng.normal(size=n - 1))],
        "sometimes": [None] * 100 + rng.normal(size=n - 100).tolist(),
        "paid": rng.random(n) < 0.5,
        "shop.country": rng.choice(["DE", "FR"], n),
        "store_id": rng.integers(0, 5, n),
        "payment": [f"{i:x}" for i in rng.integers(0, 2**60, n)],
        "sequence": np.arange(n),
        "created_at": (ts * 1000 + rng.integers(-(10**6), 10**6, n)).astype(int),
        "hour": ts // HOUR % 24,
        "zip": rng.integers(10_000, 10_050, n),
    }
    stream = start(fields={"zip": {"type": "category"}}, **TIMED)
    feed(stream, columns)
    snapshot = stream.snapshot()
    assert {field.name: field.type for field in snapshot.fields} == {
        **dict.fromkeys(["amount", "sometimes"], "number"),
        **dict.fromkeys(["paid", "shop.country", "store_id", "zip"], "category"),
    }
    assert snapshot.skipped == {
        "ts": "time",
        "payment": "identifier",
        "sequence": "counter",
        "created_at": "timestamp",
        "hour": "calendar",
    }


def test_a_windows_statistics_are_exact_and_its_quantiles_close():
    rng, stream = np.random.default_rng(0), start(window=30_000)
    x, way = 1e9 + rng.gamma(2, size=30_000), rng.choice(["a", "b"], 30_000, p=[0.8, 0.2])
    x[::10] = np.nan
    feed(stream, {"x": x, "way": way}, size=777)
    number, category = stream.snapshot().fields
    exact = [np.nanmean(x), np.nanvar(x, ddof=1), np.nanmin(x), np.nanmax(x)]
    assert (number.count, number.missing) == (27_000, 3000)
    assert [number.stats[name] for name in ("mean", "variance", "min", "max")] == pytest.approx(
        exact
    )
    assert number.stats["p50"] == pytest.approx(np.nanmedian(x), abs=0.1, rel=0)
    assert category.top == pytest.approx({"a": 0.8, "b": 0.2}, abs=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_distances_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    a, b = (
        np.sort(rng.gamma(2, size=700).round(seed)),
        np.sort(rng.gamma(2.5, size=300).round(seed)),
    )
    apart = distances.between_numbers(a, b)
    assert apart["ks"] == pytest.approx(stats.ks_2samp(a, b).statistic)
    assert apart["wasserstein"] == pytest.approx(stats.wasserstein_distance(a, b))
    p, q = rng.dirichlet(np.full(6, 5), 2)
    apart = distances.between_shares(p, q)
    assert apart["jensen_shannon"] == pytest.approx(jensenshannon(p, q, base=2))
    assert apart["psi"] == pytest.approx(stats.entropy(p, q) + stats.entropy(q, p))


@pytest.mark.parametrize("wild", [[0], [5000], [5000, 5001, 5002, 5003], [14_399]])
@pytest.mark.parametrize("years", [-30, 30])
def test_wild_timestamps_move_nothing(wild, years):
    ts = times(2, 300)
    columns = {"ts": ts, **normals(len(ts))}
    columns["a"][12_000:] += 1
    ts[wild] += years * 365 * DAY
    stream = start(warmup="1d", **TIMED)
    assert story(feed(stream, columns) + stream.finish()) == [("firing", "drift", "a")]
    assert 48 <= stream.snapshot().windows <= 50 and stream.snapshot().late <= len(wild) + 1


def test_a_partition_that_is_behind_holds_windows_open_and_an_idle_one_does_not():
    stream, ts = start(**TIMED), times(0.5, 200)
    batch = batch_of({"ts": ts, **normals(len(ts))})
    stream.tick(100, {0: False, 1: False, 2: True})
    stream.feed(batch, now=101)
    assert stream.snapshot().windows == 0
    stream.feed(msgspec.structs.replace(batch, partition=np.ones(len(ts), int)), now=102)
    assert (stream.snapshot().windows, stream.snapshot().late) == (11, 0)


def test_a_reference_is_the_baseline_from_the_first_record():
    stream = start(window=200, reference="train.csv")
    stream.learn_from([batch_of(normals(5000))])
    assert not stream.needs_reference and stream.snapshot().records == 0
    assert feed(stream, normals(5000, seed=1)) == []
    live = normals(400, seed=2)
    live["c"] += 1
    assert story(feed(stream, live)) == [("firing", "drift", "c")]


def test_new_thresholds_and_fewer_fields_keep_the_baseline_and_a_new_window_does_not():
    stream = start(**COUNTED)
    feed(stream, normals(10_000))
    kept = start(stream.save(), min_effect=0.3, ignore=["a"], **COUNTED)
    later = {name: values + 1 for name, values in normals(400, seed=1).items()}
    (alert,) = firing(feed(kept, later))
    assert {change.name for change in alert.features} == {"b", "c"}
    snapshot = start(stream.save(), window=300).snapshot()
    assert (snapshot.stage, snapshot.records) == ("warming_up", 10_000) and snapshot.notes


def test_a_sensitive_fields_values_appear_nowhere():
    rng, n = np.random.default_rng(0), 12_000
    who = np.where(np.arange(n) < 10_000, rng.choice(["anna", "bert"], n), "carla")
    columns = {"who": who, "salary": 77_700 + rng.normal(size=n) + 3 * (np.arange(n) >= 10_000)}
    stream = start(fields={name: {"sensitive": True} for name in columns}, **COUNTED)
    feed(stream, {name: values[:10] for name, values in columns.items()})
    held = stream.save()
    alerts = feed(stream, {name: values[10:] for name, values in columns.items()})
    shown = msgspec.json.encode([alerts, stream.snapshot()])
    assert firing(alerts) and not re.search(rb"(?<![\d.])77,?[67]", shown)
    assert not any(
        name in text for name in (b"anna", b"carla") for text in (shown, held, stream.save())
    )


def test_state_levels_off_under_ever_new_values():
    stream, sizes, rng = start(window=100), [], np.random.default_rng(0)
    for part in range(6):
        user = [f"u{i}" for i in part * 10**6 + rng.integers(0, 5000, 60_000)]
        feed(stream, {"user": user, **normals(60_000, part), f"key{part}": [1] + [None] * 59_999})
        sizes.append(len(stream.save()))
    assert max(sizes[3:]) < 1.25 * sizes[2]


def test_a_stream_with_nothing_to_watch_says_so():
    stream = start(window=100)
    assert feed(stream, {"id": np.arange(5000)}) == run({"id": [1]}, window=100) == []
    assert "No field is watched" in stream.snapshot().notes[0]
