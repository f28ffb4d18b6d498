"""The demo's data. Each stream is calm, then troubled, and starts its story again after a while.

Only the records change. The monitor is told nothing of the story.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.core.arrays import Ints, Mask

WINDOW, WARMUP = 200, 5_000  # records
RATE = 1_000  # records a second in each stream: a thousand records are a second of the story
STORY = 70_000

Rng = np.random.Generator


class Feed(NamedTuple):
    about: str
    settings: dict[str, object]
    make: Callable[[Rng, Ints], pl.DataFrame]  # the records at these places in the stream


def _during(places: Ints, start: int, stop: int) -> Mask:
    return (start <= places % STORY) & (places % STORY < stop)


@cache
def _shuttle_readings() -> tuple[pl.DataFrame, pl.DataFrame]:
    """The readings of the normal class, and all of them, of which 7% are anomalies."""
    from river.datasets import Shuttle

    readings = pl.read_csv(Shuttle().path)
    return readings.filter(anomaly=0).drop("anomaly"), readings.drop("anomaly")


def shuttle(_: Rng, places: Ints) -> pl.DataFrame:
    """The anomalous readings are held back, except for a while."""
    normal, mixed = _shuttle_readings()
    troubled = _during(places, 15_000, 36_000)
    rows = np.where(troubled, len(normal) + places % len(mixed), places % len(normal))
    return pl.concat([normal, mixed], rechunk=False)[rows]


def payments(rng: Rng, places: Ints) -> pl.DataFrame:
    """Prices rise. Later, fraud moves to where the model does not look."""
    n = len(places)
    risk, unseen = rng.normal(size=(2, n))
    score = 1 / (1 + np.exp(12 - 7 * risk))
    fooled = _during(places, 42_000, 58_000) & (rng.random(n) < 0.6)
    chance = np.where(fooled, 1 / (1 + np.exp(12 - 7 * unseen)), score)
    prices = np.where(_during(places, 8_000, 32_000), 1.6, 1.0)
    return pl.DataFrame(
        {
            "payment_id": [f"pay-{place:x}" for place in places.tolist()],
            "amount": (prices * rng.lognormal(3.5, 0.6, n)).round(2),
            "items": 1 + rng.poisson(1.5, n),
            "account_days": np.exp(5.5 - 0.6 * risk + rng.normal(0, 0.4, n)).round(),
            "country": rng.choice(["US", "DE", "GB", "FR", "BR"], n, p=[0.4, 0.2, 0.2, 0.1, 0.1]),
            "channel": rng.choice(["web", "app", "store"], n, p=[0.5, 0.35, 0.15]),
            "fraud_score": score.round(5),
            "is_fraud": rng.random(n) < chance,
        }
    )


def network(rng: Rng, places: Ints) -> pl.DataFrame:
    """A few connections start to carry data out through DNS."""
    n = len(places)
    service = rng.choice(4, n, p=[0.6, 0.25, 0.1, 0.05])
    size = np.array([9.0, 5.0, 8.0, 7.0])[service] + rng.normal(0, 0.6, n)
    leak = _during(places, 10_000, 36_000) & (rng.random(n) < 0.03)
    sent = np.where(leak, rng.normal(13, 0.1, n), size - 1 + rng.normal(0, 0.4, n))
    seconds = np.where(leak, rng.normal(4.5, 0.1, n), size / 2 - 5 + rng.normal(0, 0.5, n))
    return pl.DataFrame(
        {
            "service": np.array(["https", "dns", "http", "ssh"])[np.where(leak, 1, service)],
            "bytes_in": np.exp(size).round().astype(int),
            "bytes_out": np.exp(sent).round().astype(int),
            "seconds": np.exp(seconds).round(3),
            "retries": rng.poisson(0.3, n),
        }
    )


def _feed(about: str, make: Callable[[Rng, Ints], pl.DataFrame], **settings: object) -> Feed:
    common = {"topic": make.__name__, "window": WINDOW, "warmup": WARMUP}
    return Feed(about, common | settings, make)


FEEDS = {
    "shuttle": _feed("real NASA Shuttle readings", shuttle, domain="physical"),
    "payments": _feed(
        "generated",
        payments,
        domain="fraud",
        prediction="fraud_score",
        label="is_fraud",
        id="payment_id",
    ),
    "network": _feed("generated", network, domain="cyber"),
}


def records(name: str, start: int, stop: int) -> list[bytes]:
    """A stream's records as JSON. They are the same in every run, however they are asked for."""
    first = start // RATE
    lines = [line for block in range(first, -(-stop // RATE)) for line in _block(name, block)]
    return lines[start - first * RATE : stop - first * RATE]


@lru_cache(maxsize=2 * len(FEEDS))
def _block(name: str, block: int) -> list[bytes]:
    rng = np.random.default_rng([block, *name.encode()])
    frame = FEEDS[name].make(rng, np.arange(block * RATE, (block + 1) * RATE))
    return frame.write_ndjson().encode().splitlines()
