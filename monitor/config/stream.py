"""A stream's settings: its domain's preset, overridden by what the user wrote."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
import yaml

from monitor.config import values
from monitor.config.formats import InputSettings
from monitor.config.health import LabelSettings, ModelSettings
from monitor.config.novelty import NoveltySettings, OutlierSettings
from monitor.config.retraining import RetrainSettings
from monitor.config.values import Section, Span

Kind = Literal["drift", "concept", "novelty", "quality"]
FieldType = Literal["number", "category", "text", "vector"]
Positive = Annotated[int, msgspec.Meta(ge=1)]

LEAST_COUNT_BUDGET = 3000  # windows; count windows often pass much faster than the domain's


class FieldSettings(Section, frozen=True, kw_only=True):
    type: FieldType | None = None
    min: float | None = None
    max: float | None = None
    sensitive: bool = False


class StreamSettings(Section, frozen=True, kw_only=True):
    domain: str
    topic: str | None = None
    start: Literal["earliest", "latest"] = "earliest"
    input: InputSettings = InputSettings()

    time: str | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    timezone: str = "UTC"
    window: Span
    warmup: Span | None = None
    reference: str | None = None

    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    fields: dict[str, FieldSettings] = {}
    segment: str | None = None
    max_segments: Positive = 500
    target: str | None = None

    prediction: str | None = None
    label: str | None = None
    id: str | None = None
    model_version: str | None = None
    model: ModelSettings = ModelSettings()
    labels: LabelSettings = LabelSettings()

    false_alarm: Span  # one in this time or, as a bare number, in this many windows
    reminder: Span  # likewise
    baseline: Literal["pinned", "following"] = "pinned"
    accept_after: Positive = 168  # windows after which a following baseline takes a new normal
    min_effect: Annotated[float, msgspec.Meta(ge=0)] = 0.1  # baseline standard deviations
    detector: Literal["ewma", "adwin", "page_hinkley", "kswin"] = "ewma"
    ordered: bool = False  # neighbouring records are readings of the same signals
    pages: tuple[Kind, ...] = ("quality", "drift", "novelty", "concept")

    novelty: NoveltySettings = NoveltySettings()
    outliers: OutlierSettings = OutlierSettings()
    retrain: RetrainSettings = RetrainSettings()

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            hint = "write a name like Europe/Berlin"
            raise ValueError(f"timezone {self.timezone!r} is unknown; {hint}") from None

    @property
    def unfolding(self) -> bool:
        """Whether windows are judged before the stream has shown its seasons."""
        return self.window.seconds >= 60 and not self.warmup

    def is_sensitive(self, name: str) -> bool:
        """Whether the field, or an object that holds it, is marked so."""
        marked = (key for key, field in self.fields.items() if field.sensitive)
        return any(name == key or name.startswith(f"{key}.") for key in marked)

    def windows_in(self, span: Span) -> float:
        """A budget or a reminder as a number of windows."""
        return span.records or span.seconds / self.window.seconds


@cache
def presets() -> dict[str, dict[str, Any]]:
    text = files(__package__).joinpath("domains.yaml").read_text(encoding="utf-8")
    return dict(yaml.safe_load(text))


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with the values of `over`; nested sections merge key by key."""
    result = dict(base)
    for key, value in over.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if nested else value
    return result


def resolve(written: Mapping[str, Any], preset: Mapping[str, Any]) -> StreamSettings:
    """Raises `msgspec.ValidationError`, which the loader puts in plain words."""
    settings = msgspec.convert(
        merged(preset, written), StreamSettings, strict=False, dec_hook=values.parse
    )
    cadence = Span.parse(preset.get("window", written.get("window")))
    in_windows = {}
    for key, least in (("false_alarm", LEAST_COUNT_BUDGET), ("reminder", 1)):
        span = getattr(settings, key)
        if span.seconds and (key not in written or settings.window.records):
            # With another window than the domain's, the number of windows is what carries over.
            if not cadence.seconds:
                hint = "write it as a number of windows, since the window is a count"
                raise msgspec.ValidationError(f"{span} cannot be used; {hint} - at `$.{key}`")
            floor = least if settings.window.records else 1
            in_windows[key] = Span(records=max(floor, round(span.seconds / cadence.seconds)))
    return msgspec.structs.replace(settings, **in_windows)
