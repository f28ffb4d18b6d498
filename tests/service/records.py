"""A small stream with event times, ten records a second, for windows of ten seconds."""

import numpy as np

START = 1_700_000_000
STREAM = {"domain": "fraud", "time": "at", "window": "10s", "warmup": 3000}


def payments(first, count, shift=0.0):
    chance = np.random.default_rng(first)
    amount, fee = chance.normal(50 + 10 * shift, 10, count), chance.normal(2, 0.3, count)
    country = chance.choice(["de", "fr", "nl"], count)
    return [
        {"at": START + (first + i) / 10, "amount": amount[i], "fee": fee[i], "country": country[i]}
        for i in range(count)
    ]
