import numpy as np
import polars as pl

START = 1_772_409_600  # 2026-03-02T00:00:00Z


def payments(n=12_000, shift_at=9000, seed=1):
    """One record a second. From `shift_at` on, amounts are higher."""
    chance, index = np.random.default_rng(seed), np.arange(n)
    return pl.DataFrame(
        {
            "at": START + index,
            "amount": (chance.normal(50, 10, n) + 15 * (index >= shift_at)).round(2),
            "age": chance.normal(40, 8, n).round(1),
            "country": chance.choice(["DE", "FR", "NO"], n),
        }
    )
