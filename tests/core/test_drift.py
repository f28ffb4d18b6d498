"""Quiet on healthy streams, quick on change, and right about what changed."""

import numpy as np
import pytest

from tests.core.streams import (
    COUNTED,
    DAY,
    HOUR,
    MONDAY,
    TIMED,
    batch_of,
    cycle,
    feed,
    firing,
    normals,
    run,
    sensor,
    start,
    story,
    times,
)


@pytest.mark.parametrize("window", [1000, 100_000, 1_000_000])
def test_a_trifle_is_no_alert_at_any_window_size_and_half_a_deviation_is_one(window):
    stream, rng = start(window=window, warmup=4 * window), np.random.default_rng(0)

    def alerts(windows, shift):
        return feed(stream, {"x": rng.normal(shift, 1, windows * window)}, size=250_000)

    assert alerts(4, 0) + alerts(6, 0.01) == []
    assert story(alerts(2, 0.5)) == [("firing", "drift", "x")]


@pytest.mark.parametrize("seed", range(3))
def test_a_slow_sensor_is_quiet_until_it_steps(seed):
    x = sensor(150_000, 0.99, seed)
    x[140_000:] += 3
    (alert,) = firing(run({"x": x}, domain="physical", window=500, warmup=20_000))
    assert alert.kind == "drift" and 140_000 < alert.record <= 142_000


@pytest.mark.parametrize("at", [4200, 4223, 4250])
def test_a_step_in_a_slow_sensor_with_a_short_history_is_a_rise_and_stays_one(at):
    x = sensor(6000, 0.99, at)
    x[at:] += 3
    alerts = run({"x": x}, domain="physical", window=60)
    assert story(alerts) == [("firing", "drift", "x")]
    assert alerts[0].summary.startswith("x rose") and alerts[0].record <= 4320


def test_one_users_long_burst_is_no_alert_where_bursts_are_usual():
    rng, n = np.random.default_rng(0), 40_000
    user = np.repeat(np.arange(n), rng.geometric(0.4, n))[:n]
    columns = {name: rng.normal(size=n)[user] + rng.normal(size=n) for name in "abc"}
    columns["a"][30_000:30_100] = 2.5 + rng.normal(size=100)
    columns["b"][36_000:] *= 1.5
    assert story(run(columns, **COUNTED)) == [("firing", "drift", "b")]


def test_spikes_are_called_spikes():
    columns = normals(14_000)
    columns["a"][10_000::50] += 30
    alerts = run(columns, domain="physical", **COUNTED)
    assert alerts and all(alert.summary.startswith("a has spikes: 2.0%") for alert in alerts)


def test_one_record_a_window_is_quiet_with_heavy_tails_and_catches_a_shift():
    x = np.random.default_rng(0).standard_t(2, 2200)
    x[2000:] += 4
    (alert,) = firing(run({"x": x}, window=1, warmup=500))
    assert 2000 < alert.record < 2030


def test_seasons_are_learned_and_noon_at_night_is_an_alert():
    ts = times(36, 40)
    load, night = cycle(ts), MONDAY + 35 * DAY + 3 * HOUR
    odd = (ts >= night) & (ts < night + HOUR)
    load[odd] = cycle(ts[odd] + 9 * HOUR)
    stream = start(domain="social", warmup="21d", **TIMED)
    (alert,) = firing(feed(stream, {"ts": ts, "load": load}))
    assert (alert.since.timestamp(), alert.time.timestamp()) == (night, night + HOUR)
    assert alert.features[0].before == pytest.approx(44, abs=2)
    assert alert.features[0].after == pytest.approx(60, abs=2)
    assert stream.snapshot().seasons == ("daily", "weekly")


@pytest.mark.parametrize(("window", "first_day"), [("5m", 0), ("1h", 0), ("1h", 3.5), ("1h", 5.3)])
def test_with_no_warmup_given_the_first_days_and_weekends_are_quiet(window, first_day):
    ts = times(22, 240) + first_day * DAY
    settings = {"domain": "social", "time": "ts", "window": window, "false_alarm": "1y"}
    assert run({"ts": ts, "load": cycle(ts)}, **settings) == []


@pytest.mark.parametrize(("shift", "day"), [(4, 7), (40, 5)])
def test_a_change_on_the_first_saturday_is_found_on_monday_or_at_once_if_gross(shift, day):
    ts = times(8, 100)
    load = cycle(ts) + shift * (ts > MONDAY + 5.4 * DAY)
    (alert,) = firing(run({"ts": ts, "load": load}, domain="social", **TIMED))
    assert alert.summary.startswith("load rose") and (alert.time.timestamp() - MONDAY) // DAY == day


@pytest.mark.parametrize("hour", [5, 13, 31])
def test_a_step_is_found_in_a_field_whose_season_is_still_unknown(hour):
    ts = times((hour + 2) / 24, 1200)
    load = cycle(ts) + 25 * (ts > MONDAY + hour * HOUR)
    (alert,) = firing(run({"ts": ts, "load": load}, time="ts"))
    assert 0 < alert.time.timestamp() - MONDAY - hour * HOUR <= 900


def test_a_daily_step_at_local_time_is_quiet_across_a_clock_change():
    ts = times(42, 30) + 56 * DAY  # the clocks go forward on day 27
    summer = ts >= MONDAY + 83 * DAY + HOUR
    hour = (ts // HOUR + 1 + summer) % 24
    load = 10 + 5 * ((hour >= 6) & (hour < 22)) + normals(len(ts))["a"]
    settings = {"domain": "physical", "warmup": "14d", **TIMED}
    assert run({"ts": ts, "load": load}, timezone="Europe/Berlin", **settings) == []
    assert firing(run({"ts": ts, "load": load}, **settings))


def changed(kind, n=16_000, at=12_000):
    rng, columns = np.random.default_rng(1), normals(n)
    columns["twin"] = 0.8 * columns["b"] + 0.6 * rng.normal(size=n)
    columns["way"] = rng.choice(["web", "app", "shop"], n).astype(object)
    columns["shop"] = np.array([f"s{i}" for i in rng.integers(0, 3000, n)], object)
    after, some = np.arange(n) >= at, (np.arange(n) >= at) & (rng.random(n) < 0.2)
    match kind:
        case "location":
            columns["a"][after] += 0.5
        case "spread":
            columns["a"][after] *= 1.5
        case "tails":
            far = after & (rng.random(n) < 0.05)
            columns["a"][far] = rng.choice([-2.6, 2.6], far.sum())
            columns["a"][after & ~far] *= 0.88
        case "relation":
            columns["twin"][after] = rng.normal(size=after.sum())
        case "share":
            columns["way"][some] = "app"
        case "unseen":
            columns["way"][some] = "phone"
        case "dominance":
            columns["shop"][some] = "s77"
    return {name: c.tolist() if c.dtype == object else c for name, c in columns.items()}


@pytest.mark.parametrize(
    ("kind", "field", "words"),
    [
        ("location", "a", "a rose: median"),
        ("spread", "a", "a varies more: standard deviation"),
        ("tails", "a", "a has more extreme values"),
        ("relation", "b", "b and twin move together less: correlation 0.8"),
        ("share", "way", 'way "app" rose: 33% to'),
        ("unseen", "way", 'way has the new value "phone": 0% to'),
        ("dominance", "shop", 'shop "s77" has become common'),
    ],
)
def test_each_kind_of_change_is_one_incident_that_names_it(kind, field, words):
    (alert,) = firing(run(changed(kind), **COUNTED))
    assert (alert.kind, alert.features[0].name, alert.features[0].change) == ("drift", field, kind)
    assert alert.summary.startswith(words)
    assert 12_000 < alert.record <= 15_000


def test_before_and_after_are_in_real_units_and_the_onset_is_dated():
    ts = times(4, 300)
    amount = np.random.default_rng(0).lognormal(3.5, 1, len(ts))
    amount[ts >= MONDAY + 80 * HOUR] *= 1.25
    (alert,) = firing(run({"ts": ts, "amount": amount}, warmup="3d", **TIMED))
    (change,) = alert.features
    assert (change.before, change.after) == pytest.approx((33.1, 41.4), rel=0.1)
    assert abs(alert.since.timestamp() - MONDAY - 80 * HOUR) <= HOUR
    assert alert.offsets[0][1] == alert.record - 1
    assert set(change.distances) == {"psi", "wasserstein", "jensen_shannon", "ks"}


def test_a_fall_in_volume_is_drift():
    ts = times(4, 300)
    ts = ts[(ts < MONDAY + 80 * HOUR) | (np.arange(len(ts)) % 3 == 0)]
    (alert,) = firing(run({"ts": ts, **normals(len(ts))}, warmup="3d", **TIMED))
    assert alert.summary.startswith("volume fell")
    assert (alert.features[0].before, alert.features[0].after) == pytest.approx((300, 100), rel=0.3)


def test_a_rare_unseen_category_is_no_alert_and_a_common_one_is_named():
    rng = np.random.default_rng(0)
    way = rng.choice(["web", "app"], 60_000).astype(object)
    way[15_000:50_000:10_000] = "fax"
    way[50_000:][rng.random(10_000) < 0.2] = "fax"
    (alert,) = firing(run({"way": way.tolist(), **normals(60_000)}, **COUNTED))
    assert alert.record == 50_200 and '"fax"' in alert.summary


def test_an_incident_fires_grows_and_resolves_under_one_id():
    columns = normals(24_000)
    columns["a"][10_000:20_000] += 0.6
    columns["b"][15_000:20_000] -= 0.6
    fired, grown, *_, ended = alerts = run(columns, **COUNTED)
    assert (fired.status, grown.status, ended.status) == ("firing", "updated", "resolved")
    assert len({alert.id for alert in alerts}) == 1
    assert grown.features[0].name == "b" and 15_000 < grown.record <= 15_400
    assert 20_000 < ended.record <= 21_000


def test_an_incident_does_not_blind_the_monitor_to_a_smaller_one():
    columns = normals(60_000)
    columns["a"][10_000:40_000] += 2
    columns["a"][50_000:] += 0.3
    first, second = firing(run(columns, **COUNTED))
    assert first.record == 10_200 and 50_000 < second.record <= 51_000


@pytest.mark.parametrize("baseline", ["pinned", "following"])
def test_slow_wear_is_never_absorbed(baseline):
    columns = normals(400_000, names="a")
    columns["a"] += np.linspace(0, 1, 400_000)
    first = firing(run(columns, baseline=baseline, **COUNTED))[0]
    assert first.summary.startswith("a rose") and first.record < 300_000


@pytest.mark.parametrize("shift", [0.5, 8])
def test_a_following_baseline_accepts_a_new_normal_says_so_and_watches_it(shift):
    columns = normals(50_000)
    columns["a"][10_000:] += shift
    columns["a"][40_000:] += 0.5
    alerts = run(columns, accept_after=40, **COUNTED)
    assert story(alerts)[:3] == [
        (status, "drift", "a") for status in ("firing", "resolved", "firing")
    ]
    accepted = next(alert for alert in alerts if alert.status == "resolved")
    assert accepted.summary.startswith("accepted as the new normal") and accepted.record < 19_000
    assert 40_000 < firing(alerts)[1].record <= 40_600


def test_a_pinned_baseline_waits_for_the_operator_who_can_roll_back():
    stream, rng = start(domain="physical", **COUNTED), np.random.default_rng(0)

    def alerts(n, shift):
        return story(feed(stream, {"x": rng.normal(shift, 1, n)}))

    assert alerts(10_000, 0) + alerts(60_000, 1) == [("firing", "drift", "x")]
    assert [alert.cause for alert in stream.accept()] == ["accepted"]
    assert alerts(10_000, 1) == []
    stream.rollback()
    assert alerts(1000, 1) == [("firing", "drift", "x")]


@pytest.mark.parametrize("detector", ["adwin", "page_hinkley", "kswin"])
def test_rivers_detectors_watch_the_same_channels(detector):
    columns = normals(24_000, names="ab")
    columns["b"][18_000:] += 1
    (alert,) = firing(run(columns, detector=detector, **COUNTED))
    assert alert.features[0].name == "b" and alert.record > 18_000


def test_a_short_history_is_admitted():
    stream = start(window=100)
    feed(stream, normals(2500))
    assert "too short to support a budget" in stream.snapshot().notes[0]
    feed(stream, normals(25_000, seed=1))
    assert stream.snapshot().notes == ()


def test_an_attack_is_novelty_alone_and_is_never_accepted_unasked():
    columns, rng = normals(40_000, names="abcdef"), np.random.default_rng(1)
    attack = (np.arange(40_000) >= 12_000) & (rng.random(40_000) < 0.1)
    for name in "abc":
        columns[name][attack] = rng.normal(5, 0.1, attack.sum())
    alerts = run(columns, accept_after=20, **COUNTED)
    assert [(a.status, a.kind) for a in alerts if a.status != "updated"] == [("firing", "novelty")]
    assert alerts[0].diagnosis == "new_pattern"


@pytest.mark.parametrize("seed", range(4))
def test_the_first_mornings_are_quiet_and_a_step_among_them_is_not(seed):
    ts = times(1.5, 600, seed) + 5 * seed * HOUR
    columns = {"ts": ts, "load": cycle(ts, seed), **normals(len(ts), seed, "a")}
    columns["a"][ts >= ts[0] + 30 * HOUR] += 0.5
    (alert,) = firing(run(columns, time="ts"))
    assert alert.features[0].name == "a" and 30 * HOUR < alert.time.timestamp() - ts[0] < 32 * HOUR


@pytest.mark.parametrize("seed", range(3))
def test_the_first_mornings_rise_in_volume_is_quiet(seed):
    ts = times(1, 2000, seed)
    busy = 0.5 + 0.45 * np.sin(2 * np.pi * (ts % DAY / DAY - 0.3))
    ts = ts[np.random.default_rng(seed + 9).random(len(ts)) < busy]
    assert run({"ts": ts, **normals(len(ts), seed, "a")}, time="ts") == []


def test_a_change_accepted_on_the_first_day_leaves_the_daily_season_to_be_learned():
    ts = times(4.5, 600)
    columns = {"ts": ts, "load": cycle(ts), **normals(len(ts), names="a")}
    columns["a"][ts >= MONDAY + 3 * HOUR] += 1
    assert story(run(columns, time="ts")) == [("firing", "drift", "a"), ("resolved", "drift", "a")]


def test_a_valves_other_state_is_learned_from_its_first_showing():
    n = 40_000
    valve = np.cumsum(np.random.default_rng(0).random(n) < 0.001) % 2 == 1
    valve[:3000] = False
    alerts = run({"valve": valve, **normals(n, names="a")}, domain="physical", window=60)
    assert len(firing(alerts)) == 1


def test_a_shuffled_reference_is_quiet_on_a_slow_signal_and_still_sets_its_level():
    def alerts(offset):
        stream = start(domain="physical", window=100, reference="train.csv")
        stream.learn_from(
            [batch_of({"x": np.random.default_rng(0).permutation(sensor(30_000, 0.995))})]
        )
        return story(feed(stream, {"x": sensor(40_000, 0.995, seed=1) + offset}))

    assert alerts(0) == [] and alerts(3)[0] == ("firing", "drift", "x")


@pytest.mark.parametrize("window", [300, 3000])
@pytest.mark.parametrize("given", [False, True])
def test_an_attack_is_novelty_from_the_end_of_a_warmup_that_changed_on_its_way(window, given):
    n, rng = 24 * window, np.random.default_rng(1)
    columns = normals(n, names="abcdef")
    columns["shop"] = np.where((np.arange(n) > 1500) & (rng.random(n) < 0.3), "new", "old")
    attack = (np.arange(n) >= 22 * window) & (rng.random(n) < 0.04)
    for name in "abc":
        columns[name][attack] += 5
    stream = start(window=window, **({"warmup": 20 * window} if given else {}))
    result = stream.feed(batch_of(columns))
    assert result.novel[20 * window : 22 * window].mean() < 0.02
    assert [(a.kind, a.record) for a in firing(result.alerts)] == [("novelty", 23 * window)]


@pytest.mark.parametrize("spread", [1, 0.5])
def test_a_shuffled_reference_sets_the_spread_of_a_field_that_does_not_wander(spread):
    stream, ts = start(domain="physical", reference="train.csv", **TIMED), times(3, 60)
    stream.learn_from([batch_of(normals(20_000, seed=1, names="a"))])
    alerts = feed(stream, {"ts": ts, "a": spread * normals(len(ts))["a"]})
    assert [alert.summary[:13] for alert in firing(alerts)] == ["a varies less"] * (spread < 1)
