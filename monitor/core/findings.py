"""What a judge finds in one window, before it is folded into incidents."""

import math
from collections.abc import Callable
from typing import NamedTuple

from monitor.config.stream import Kind
from monitor.core.alerts import Change


class Account(NamedTuple):
    phrase: str  # one clause, such as "amount rose: median 33.1 to 49.8"
    changes: tuple[Change, ...] = ()


class Finding(NamedTuple):
    """Something that is wrong now. It is found again at each window until it is over."""

    kind: Kind
    field: str  # "" where it is about the whole record
    cause: str
    effect: float  # in baseline standard deviations; the largest is blamed first
    age: int  # windows since the onset, this one included
    tell: Callable[[], Account]  # called only when an alert is written
    segment: str | None = None
    fading: bool = False  # it seems to be over, but that is not yet sure
    rising: bool = True
    linger: int = 0  # windows for which it could hide, as a missing peak does by night


def amount(value: float, beside: float = 0.0) -> str:
    """A number with three digits, or as many as it takes to tell it from its neighbour."""
    if abs(value) < 1e-6 * abs(beside):
        return "0"
    if not value or not math.isfinite(value):
        return f"{value:g}"
    gap = min(abs(value - beside) * 10, abs(value)) or abs(value)
    decimals = max(0, 2 - math.floor(math.log10(gap)))
    if decimals > 8 or abs(value) >= 1e12:
        return f"{value:.6g}"
    return f"{value:,.0f}" if value == round(value) else f"{value:,.{decimals}f}"


def percent(share: float) -> str:
    share = min(max(share, 0.0), 1.0)
    return f"{share:.0%}" if share >= 0.095 or share < 0.0005 else f"{share:.1%}"
