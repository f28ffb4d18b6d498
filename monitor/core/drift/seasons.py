"""Daily and weekly seasons. A channel gets the simplest one that predicts days it has not seen."""

from typing import NamedTuple

import numpy as np

from monitor.core import robust
from monitor.core.arrays import Floats, Ints, Mask, kernel
from monitor.core.drift.history import History

HOUR, DAY = 3600, 86400
NONE, DAILY, WORKDAYS, WEEKLY = range(4)
# For each season, the days of the week that share a shape.
DAYS = {DAILY: [[*range(7)]], WORKDAYS: [[*range(5)], [5, 6]], WEEKLY: [[d] for d in range(7)]}
SLOTS = (900, 1800, 3600, 7200, 10800, 14400, 21600, 43200, DAY)
MANY_CHANNELS = 200  # beyond this, slots are no finer than an hour
MOST_WEEKS = 12
LEAST_GAIN = 0.02  # of the error of the simpler season
LEAST_EVIDENCE = 3.5  # standard errors of that gain
ODD_DAY = 3.0  # typical errors at which a day, such as a holiday, has half its weight


class Seasons(NamedTuple):
    kind: Ints  # by channel
    profile: Floats  # expected value by slot of the week and channel; one line without seasons
    expected: Floats  # for each line of the history, from the other days only


def is_weekend(time: Floats | float) -> Mask:
    return np.asarray(time % (7 * DAY) >= 5 * DAY)


def slot_of(window: float, channels: int) -> int:
    """Seconds in the smallest part of the day that has an expected value of its own."""
    least = max(window, 3600 if channels > MANY_CHANNELS or not window else 0)
    if least >= 600 and DAY % least == 0:
        return int(least)
    return next((slot for slot in SLOTS if slot >= least), DAY)


def learn(history: History, flat: Floats, slot: int) -> Seasons:
    """`flat` is each channel's level without a season."""
    kind, expected = np.full(len(flat), NONE), np.broadcast_to(flat, history.mean.shape)
    if history.seconds <= DAY:
        return Seasons(kind, flat[None], expected)

    # Most channels of faults have never stirred, and need no search.
    live = np.flatnonzero(np.fmax.reduce(history.mean) > np.fmin.reduce(history.mean))
    first, table = _by_day(history.columns(live), slot)
    weekday = (first + np.arange(len(table))) % 7
    kind[live], usual, others = _choose(table, weekday, flat[live].astype(np.float32))
    if not kind.any():
        return Seasons(kind, flat[None], expected)

    profile = np.tile(flat.astype(np.float32), (7 * DAY // slot, 1))
    profile[:, live] = usual.reshape(-1, len(live))
    place = (np.nan_to_num(history.time) // slot).astype(int)
    expected, line = profile[place % len(profile)], place - first * (DAY // slot)
    expected[np.ix_(line >= 0, live)] = others.reshape(-1, len(live))[line[line >= 0]]
    return Seasons(kind, profile, expected)


def _by_day(history: History, slot: int) -> tuple[int, Floats]:
    """The number of the first day, and the means by day, slot and channel."""
    slots = history.by_slot(slot)
    last = int(np.nanmax(slots.time) // DAY)
    first = max(7 * (last // 7 + 1 - MOST_WEEKS), int(np.nanmin(slots.time) // DAY))
    slots = slots[slots.time >= first * DAY]
    day, second = np.divmod(slots.time.astype(np.int64) - first * DAY, DAY)
    table = np.full((last + 1 - first, DAY // slot, slots.mean.shape[1]), np.nan, np.float32)
    table[day, second // slot] = slots.mean
    return first, table


def _choose(table: Floats, weekday: Ints, flat: Floats) -> tuple[Ints, Floats, Floats]:
    """Each channel's season, its shape on each day of the week, and what that would have been for
    each day of the table without that day."""
    kind = np.full(len(flat), NONE)
    profile = np.tile(flat, (7, table.shape[1], 1))
    others = np.tile(flat, (*table.shape[:2], 1))
    best_profile, best_others = profile.copy(), others.copy()
    for season, groups in DAYS.items():
        for days in groups:
            if (own := np.isin(weekday, days)).any():
                # Where a season has no data for a slot, the next simpler one stands in.
                usual, left_out = _usual(table[own])
                profile[days] = np.where(np.isnan(usual), profile[days], usual)
                others[own] = np.where(np.isnan(left_out), others[own], left_out)
        better = _better(np.abs(table - others), np.abs(table - best_others))
        kind[better] = season
        best_profile[..., better] = profile[..., better]
        best_others[..., better] = others[..., better]
    return kind, best_profile, best_others


def _usual(days: Floats) -> tuple[Floats, Floats]:
    """The usual value of each slot, and for each day the same without that day."""
    if len(days) == 1:
        return days[0], days * np.nan
    distance = np.abs(days - robust.quantile(days, 0.5))
    typical = robust.quantile(np.concatenate(distance), 0.75)
    return _weighted(np.ascontiguousarray(days), distance, typical)


@kernel
def _weighted(days: Floats, distance: Floats, typical: Floats) -> tuple[Floats, Floats]:
    usual, left_out = np.empty(days.shape[1:], np.float32), np.empty(days.shape, np.float32)
    weight, part = np.empty(len(days)), np.empty(len(days))
    for s, c in np.ndindex(usual.shape):
        per = 1 / max(ODD_DAY * float(typical[c]), 1e-6) if typical[c] > 0 else 0.0
        total = mass = 0.0
        for d in range(len(days)):
            weight[d] = part[d] = 0.0
            if not np.isnan(days[d, s, c]):
                weight[d] = 1 / (1 + min(distance[d, s, c] * per, 30) ** 4)
                part[d] = weight[d] * days[d, s, c]
            total, mass = total + part[d], mass + weight[d]
        usual[s, c] = total / mass
        for d in range(len(days)):
            rest = mass - weight[d]
            left_out[d, s, c] = (total - part[d]) / rest if rest > 1e-9 else np.nan
    return usual, left_out


def _better(errors: Floats, simpler: Floats) -> Mask:
    simpler = np.concatenate(simpler)
    gains = simpler - np.concatenate(errors)
    gain = robust.mean(gains)
    doubt = np.sqrt(robust.mean(np.square(gains - gain)) / np.maximum(robust.count(gains), 1))
    result: Mask = gain > np.maximum(LEAST_EVIDENCE * doubt, LEAST_GAIN * robust.mean(simpler))
    return result
