"""How pages and terminals write figures, times and names."""

import math
from datetime import UTC, datetime

ABSENT = "\N{EN DASH}"
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def number(value: float | None) -> str:
    """Whole numbers in full, and others to about four digits."""
    if value is None or not math.isfinite(value):
        return ABSENT
    if abs(value) < 1e12 and (abs(value) >= 10_000 or value == int(value)):
        return f"{value + 0:,.0f}"
    return f"{value:,.1f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def percent(share: float | None) -> str:
    if share is None or not math.isfinite(share):
        return ABSENT
    return f"{float(f'{100 * share:.3g}'):,g}%"


def moment(time: datetime | float | None) -> str:
    if time is None:
        return ABSENT
    time = time if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}".removesuffix(":00") + " UTC"


def duration(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), _UNITS[-1])
    return f"{seconds / size:,.0f} {unit}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def words(name: str) -> str:
    return name.replace("_", " ")
