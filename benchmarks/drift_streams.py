"""Seeded streams of ten numbers for the drift benchmark: healthy kinds, and changes to them."""

from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

FIELDS = 10
WINDOW = 240  # records, one every 15 seconds: an hour
WARMUP, JUDGED = 504, 600  # windows: three weeks, then 25 days
RECORDS = WINDOW * (WARMUP + JUDGED)
ONSET = WINDOW * (WARMUP + JUDGED // 2)
SECONDS = 15.0 * np.arange(RECORDS)

Rng = np.random.Generator


def _noise(rng: Rng) -> np.ndarray:
    return rng.normal(size=(RECORDS, FIELDS))


def _remembering(noise: np.ndarray, memory: float) -> np.ndarray:
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)


def _sessions(rng: Rng) -> np.ndarray:
    """Runs of records, of very unequal length, that come from one user."""
    lengths = np.minimum(rng.zipf(2.2, RECORDS), 150)
    user = np.repeat(np.arange(RECORDS), lengths)[:RECORDS]
    return 0.7 * _noise(rng)[user] + 0.7 * _noise(rng)


def _weekly(rng: Rng) -> np.ndarray:
    """Higher and noisier by day, each field at its own hour, and lower at weekends."""
    day = np.sin(2 * np.pi * (SECONDS[:, None] / 86400 + rng.random(FIELDS)))
    weekend = (SECONDS[:, None] // 86400 + 3) % 7 >= 5
    return day - 0.7 * weekend + (1 + 0.3 * day) * _noise(rng)


def _tied(rng: Rng) -> np.ndarray:
    noise = _noise(rng)
    return 0.5 * noise + 0.85 * np.repeat(_noise(rng)[:, ::2], 2, axis=1)


HEALTHY: dict[str, Callable[[Rng], np.ndarray]] = {
    "normal": _noise,
    "heavy tails": lambda rng: rng.standard_t(2, (RECORDS, FIELDS)),
    "mostly zero": lambda rng: rng.lognormal(size=(RECORDS, FIELDS)) * (_noise(rng) > 1.3),
    "correlated fields": _tied,
    "slow sensors": lambda rng: _remembering(_noise(rng), 0.98),
    "bursty users": _sessions,
    "calm and stormy": lambda rng: _noise(rng) * np.exp(0.3 * _remembering(_noise(rng), 0.999)),
    "daily and weekly": _weekly,
}

Change = Callable[[np.ndarray, Rng], np.ndarray]

# Each changes the first field from ONSET on.
CHANGES: dict[str, tuple[str, Change]] = {
    "shift of 0.3 sd": ("normal", lambda x, rng: x + 0.3),
    "spread up 40%": ("normal", lambda x, rng: 1.4 * x),
    "ramp of 0.02 sd a window": ("normal", lambda x, rng: x + 0.02 * np.arange(len(x)) / WINDOW),
    "shift under heavy tails": ("heavy tails", lambda x, rng: x + 0.6),
    "twice as many non-zero": ("mostly zero", lambda x, rng: x + rng.permutation(x)),
    "relation lost": ("correlated fields", lambda x, rng: rng.permutation(x)),
    "sensor off by 2 sd": ("slow sensors", lambda x, rng: x + 2),
    "shift among bursts": ("bursty users", lambda x, rng: x + 0.7),
    "shift inside a season": ("daily and weekly", lambda x, rng: x + 0.5),
}


def healthy(name: str, seed: int) -> np.ndarray:
    return HEALTHY[name](np.random.default_rng([seed, len(name)]))


def changed(name: str, seed: int) -> np.ndarray:
    kind, change = CHANGES[name]
    values = healthy(kind, 1000 + seed)
    values[ONSET:, 0] = change(values[ONSET:, 0], np.random.default_rng(seed))
    return values
