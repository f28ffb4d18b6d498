"""Daily and weekly seasons. A channel gets the simplest one that predicts days it has not seen."""

from typing import NamedTuple

import numpy as np

from monitor.core.arrays import Floats, Ints, Mask
from monitor.core.drift import robust
from monitor.core.drift.history import History

DAY = 86400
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
    profile: (
        Floats  # expected value by slot of the week and channel; one line if there is no season
    )
    expected: Floats  # for each line of the history, from the other days only


def slot_of(window: float, channels: int) -> int:
    """Seconds in the smallest part of the day that has an expected value of its own."""
    least = max(window, 3600 if channels > MANY_CHANNELS or not window else 0)
    if least >= 600 and DAY % least == 0:
        return int(least)
    return next((slot for slot in SLOTS if slot >= least), DAY)


def learn(history: History, flat: Floats, slot: int) -> Seasons:
    kind = np.full(len(flat), NONE)
    expected = np.broadcast_to(flat, history.mean.shape)
    if history.seconds <= DAY:
        return Seasons(kind, flat[None], expected)

    slots = history.by_slot(slot)
    week = int(np.nanmax(slots.time) // (7 * DAY))
    start = max(week + 1 - MOST_WEEKS, int(np.nanmin(slots.time) // (7 * DAY))) * 7 * DAY
    slots = slots[slots.time >= start]
    table = np.full((week + 1 - start // (7 * DAY), 7, DAY // slot, len(flat)), np.nan, "f4")
    table.reshape(-1, len(flat))[((slots.time - start) // slot).astype(int)] = slots.mean

    # Where a season has no data for a slot, the next simpler one stands in.
    profile = best_profile = np.broadcast_to(flat, table.shape[1:])
    others = best_others = np.broadcast_to(flat, table.shape)
    for season, groups in DAYS.items():
        profile, others = profile.copy(), others.copy()
        for days in groups:
            usual, left_out = _usual(table[:, days].reshape(-1, *table.shape[2:]))
            left_out = left_out.reshape(len(table), len(days), *table.shape[2:])
            profile[days] = np.where(np.isnan(usual), profile[days], usual)
            others[:, days] = np.where(np.isnan(left_out), others[:, days], left_out)
        better = _better(np.abs(table - others), np.abs(table - best_others))
        kind[better] = season
        best_profile = np.where(better, profile, best_profile)
        best_others = np.where(better, others, best_others)
    if not kind.any():
        return Seasons(kind, flat[None], expected)

    best_profile = best_profile.reshape(-1, len(flat))
    place = (np.nan_to_num(history.time - start) // slot).astype(int)
    expected = np.where(
        place[:, None] >= 0,
        best_others.reshape(-1, len(flat))[np.maximum(place, 0)],
        best_profile[place % len(best_profile)],
    )
    return Seasons(kind, best_profile.astype(np.float32), expected)


def _usual(days: Floats) -> tuple[Floats, Floats]:
    """The usual value of each slot, and for each day the same without that day."""
    distance = np.abs(days - robust.quantile(days, 0.5))
    typical = robust.quantile(distance.reshape(-1, days.shape[-1]), 0.75)
    odd = np.minimum(distance / np.maximum(ODD_DAY * typical, 1e-6), 30) * (typical > 0)
    weight = np.nan_to_num(1 / (1 + np.square(np.square(odd))))
    weighted = weight * np.nan_to_num(days)
    total, mass = weighted.sum(axis=0), weight.sum(axis=0)
    rest = mass - weight
    usual = total / np.where(mass > 0, mass, np.nan)
    return usual, (total - weighted) / np.where(rest > 1e-9, rest, np.nan)


def _better(errors: Floats, simpler: Floats) -> Mask:
    simpler = simpler.reshape(-1, simpler.shape[-1])
    gains = simpler - errors.reshape(simpler.shape)
    gain = robust.mean(gains)
    doubt = np.sqrt(robust.mean(np.square(gains - gain)) / np.maximum(robust.count(gains), 1))
    result: Mask = gain > np.maximum(LEAST_EVIDENCE * doubt, LEAST_GAIN * robust.mean(simpler))
    return result
