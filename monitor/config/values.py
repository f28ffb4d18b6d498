"""What every section of the config is made of: durations, spans and secrets."""

import re
from typing import Any

import msgspec

UNITS = {"y": 365 * 86400, "w": 7 * 86400, "d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?([ywdhms])")


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A part of the config."""


class Duration(float):
    """Seconds, written as `90s`, `5m`, `1h`, `30d`, `2w` or `5y`."""

    @classmethod
    def parse(cls, value: object) -> "Duration":
        match = _DURATION.fullmatch(str(value).strip())
        if not match or not float(match[1]):
            raise ValueError(f"{value!r} is not a duration; write it like 30s, 5m, 1h or 7d")
        return cls(float(match[1]) * UNITS[match[2]])

    def __str__(self) -> str:
        exact = (u for u in "dhm" if self >= UNITS[u] and self % UNITS[u] == 0)
        unit = next(exact, "s")
        return f"{self / UNITS[unit]:g}{unit}"


class Span:
    """A stretch of a stream: a number of records or, if that is 0, a duration."""

    def __init__(self, *, records: int = 0, seconds: float = 0) -> None:
        self.records, self.seconds = records, seconds

    @classmethod
    def parse(cls, value: object) -> "Span":
        text = str(value).strip()
        if text.isdecimal() and int(text):
            return cls(records=int(text))
        try:
            return cls(seconds=Duration.parse(text))
        except ValueError:
            hint = "write a duration like 10s or 1h, or a number of records like 500"
            raise ValueError(f"{value!r} is not a span; {hint}") from None

    def __str__(self) -> str:
        return f"{self.records:,} records" if self.records else str(Duration(self.seconds))


class Secret:
    """Text that must not reach a log, a metric or the saved state."""

    def __init__(self, value: str) -> None:
        self._value = value

    @classmethod
    def parse(cls, value: object) -> "Secret":
        return cls(str(value))

    def reveal(self) -> str:
        return self._value

    def __repr__(self) -> str:
        return "***"


def parse(kind: Any, value: object) -> Any:
    """msgspec's `dec_hook` for the types above."""
    return kind.parse(value)
