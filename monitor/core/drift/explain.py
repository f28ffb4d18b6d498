"""Puts an alarm into one clause, with before and after in the field's own units."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.core.alerts import Change
from monitor.core.arrays import Floats, Ints
from monitor.core.drift import distances, texts
from monitor.core.drift.gauge import LONG_MEMORY, Gauge
from monitor.core.drift.tracker import Alarm
from monitor.core.findings import Account, amount, percent
from monitor.core.keys import among
from monitor.core.quality.placeholders import FIRST_FAULT, PLACEHOLDERS
from monitor.core.rows import IMPOSSIBLE, OUT_OF_RANGE, WRONG_TYPE, Rows

FAULTS = {
    WRONG_TYPE: "are not numbers",
    IMPOSSIBLE: "are impossible (NaN or infinite)",
    OUT_OF_RANGE: "are out of range",
    **{k: f"are the placeholder {v:.10g}" for k, v in enumerate(PLACEHOLDERS, FIRST_FAULT)},
}
FEW_WILD = 0.1  # of the values; more are a change of their own
VERBS = {
    "location": ("rose", "fell"),
    "spread": ("varies more", "varies less"),
    "length": ("got longer", "got shorter"),
    "norm": ("got longer", "got shorter"),
}


@dataclass
class Case:
    """An alarm, with the rows since its onset."""

    alarm: Alarm
    gauge: Gauge
    rows: Rows
    seen: Floats  # the channel's value for each record that has one
    due: Floats  # what was expected of its window
    window: Ints
    fixed: bool  # the baseline's own values are what was expected: no season, and no new level
    usual: tuple[float, float] | None = None  # a segment's centre and scale

    @property
    def expected(self) -> float:
        return float(self.due.mean()) if len(self.due) else self.alarm.expected

    @property
    def mean(self) -> float:
        return float(self.seen.mean()) if len(self.seen) else self.expected + self.alarm.shift

    @property
    def name(self) -> str:
        return self.alarm.channel.field

    @property
    def place(self) -> int:
        return self.gauge.schema.places[self.name]

    @property
    def values(self) -> Floats:
        column = self.rows.numbers[:, self.place]
        return np.sort(column[~np.isnan(column)])

    @property
    def pooled(self) -> bool:
        """Whether the rows are of many segments, each with units of its own."""
        return self.usual is None and self.gauge.schema.segment is not None

    @property
    def verb(self) -> str:
        return VERBS.get(self.alarm.channel.change, VERBS["location"])[self.alarm.shift < 0]


Told = tuple[str, float, float, str | None]  # the clause, before, after, and the value concerned


def tell(case: Case) -> Account:
    channel, effect = case.alarm.channel, round(case.alarm.effect, 3)
    name = channel.field
    hidden = case.gauge.schema.sensitive & {name} and channel.kind != "quality"
    if hidden or (channel.change in ("location", "spread") and not len(case.seen)):
        phrase = f"{name} {case.verb}" if channel.change in VERBS else f"{name} changed"
        return Account(phrase, (Change(name, channel.change, effect, None, None),))
    phrase, before, after, value = TELLERS[channel.change](case)
    phrase = _spikes(case) or phrase
    apart = distances_of(case.gauge, name, case.rows) if case.usual is None else {}
    change = Change(name, channel.change, effect, float(before), float(after), value, apart)
    return Account(phrase, (change,))


def distances_of(gauge: Gauge, name: str, rows: Rows) -> dict[str, float]:
    if name in gauge.references:
        column = rows.numbers[:, gauge.schema.places[name]]
        if len(column := np.sort(column[~np.isnan(column)])):
            apart = distances.between_numbers(gauge.references[name], column)
            if name in gauge.schema.sensitive:
                del apart["wasserstein"]  # it is in the field's units
            return apart
    if name in gauge.categories and (shares := category_shares(gauge, name, rows)):
        return distances.between_shares(*shares)
    return {}


def category_shares(gauge: Gauge, name: str, rows: Rows) -> tuple[Floats, Floats] | None:
    """Of each tracked value, then of all the rest: in the baseline, and in the rows."""
    part, keys = gauge.categories[name], rows.keys[:, gauge.schema.places[name]]
    if not keys.any():
        return None
    both = part.tokens.shares(part.tracked), (keys[keys != 0, None] == part.tracked).mean(axis=0)
    before, after = (np.append(each, max(1 - each.sum(), 0)) for each in both)
    return before, after


def _from_to(before: float, after: float) -> str:
    return f"{amount(before, after)} to {amount(after, before)}"


def _shares(case: Case, clause: str, value: str | None = None) -> Told:
    before, after = (min(max(share, 0.0), 1.0) for share in (case.expected, case.mean))
    return f"{clause}: {percent(before)} to {percent(after)} of records", before, after, value


def _spikes(case: Case) -> str | None:
    """The plainer story, where a few wild values are all that moved a location or a spread."""
    if case.alarm.channel.change not in ("location", "spread") or not case.fixed or case.pooled:
        return None
    values, (low, high) = case.values, case.gauge.reach[:, case.place]
    wild = values[(values < low) | (values > high)]
    pull = np.abs(case.gauge.rulers[case.name].score(wild)).sum() / len(values)
    if not 0 < len(wild) <= FEW_WILD * len(values) or pull < 0.6 * abs(case.mean - case.expected):
        return None
    share, typical = percent(len(wild) / len(values)), amount(wild[len(wild) // 2])
    return (
        f"{case.name} has spikes: {share} of records lie far outside its range, such as {typical}"
    )


def _location(case: Case) -> Told:
    values, baseline = case.values, case.gauge.references[case.name]
    after, word = float(np.median(values)), "median"
    if case.pooled:
        before, size = float(np.median(baseline)), abs(case.mean - case.expected)
        clause = f"by {size:.2g} standard deviations of a segment"
        if (after - before) * case.alarm.shift > 0:
            clause += f", median {_from_to(before, after)}"
        return f"{case.name} {case.verb} across segments: {clause}", before, after, None
    if case.fixed:
        before = float(np.median(baseline))
        if len(np.unique(baseline)) < 20 or (after - before) * case.alarm.shift <= 0:
            before, after, word = float(baseline.mean()), float(values.mean()), "mean"
        return f"{case.name} {case.verb}: {word} {_from_to(before, after)}", before, after, None
    # What the median would have been without the change.
    ruler, (centre, scale) = case.gauge.rulers[case.name], case.usual or (0.0, 1.0)
    means = np.bincount(case.window, case.seen) / np.maximum(np.bincount(case.window), 1)
    usual = ruler.value(case.seen - means[case.window] + case.due)
    before = centre + scale * float(np.median(usual))
    if case.usual is None:
        before = min(max(before, min(baseline[0], after)), max(baseline[-1], after))
    clause = f"median {amount(after, before)} where {amount(before, after)} is usual"
    return f"{case.name} {case.verb}: {clause}", before, after, None


def _spread(case: Case) -> Told:
    if case.fixed and not case.pooled and case.gauge.memories[case.name] <= LONG_MEMORY:
        before, after = float(np.std(case.gauge.references[case.name])), float(np.std(case.values))
        if (after - before) * case.alarm.shift > 0:
            clause = f"standard deviation {_from_to(before, after)}"
            return f"{case.name} {case.verb}: {clause}", before, after, None
    # Its spread inside a window is only a part of its standard deviation.
    usual, power = max(case.alarm.expected, 1e-3), 3 if case.gauge.skewed(case.name) else 1
    times = (max(usual + case.alarm.shift, 0) / usual) ** power
    clause = "where it was steady" if times > 20 else f"{times:.2g} times its usual spread"
    return f"{case.name} {case.verb}: {clause}", 1.0, times, None


def _tails(case: Case) -> Told:
    if case.gauge.schema.segment is not None:
        return _shares(case, f"{case.name} has more extreme values")
    low, high = case.gauge.rulers[case.name].tails
    up = np.sum(case.values > high) >= np.sum(case.values < low)
    where = f"above {amount(high, low)}" if up else f"below {amount(low, high)}"
    return _shares(case, f"{case.name} has more extreme values, mostly {where}")


def _relation(case: Case) -> Told:
    partner = case.alarm.channel.value
    if any(pair[:2] == (case.name, partner) and pair[2] for pair in case.gauge.pairs):
        # Windows are too small for a correlation: the channel is the gap between the two scores.
        sign = np.sign(case.expected) or 1
        before, after = (np.sqrt(max(2 - 2 * sign * r, 0)) for r in (case.expected, case.mean))
        clause = f"their gap went from {before:.1f} to {after:.1f} standard deviations"
        return f"{case.name} and {partner} no longer keep step: {clause}", before, after, partner
    before, after = (min(max(r, -1.0), 1.0) for r in (case.expected, case.mean))
    how = "move together less" if abs(after) < abs(before) else "move together more"
    how = "now move the other way" if before * after < -0.04 else how
    clause = f"{case.name} and {partner} {how}: correlation {before:.2f} to {after:.2f}"
    return clause, before, after, partner


def _share(case: Case) -> Told:
    value = case.alarm.channel.value
    if case.place == case.gauge.schema.segment:
        return _shares(
            case, f'the mix of segments changed, {case.name} "{value}" {case.verb}', value
        )
    return _shares(case, f'{case.name} "{value}" {case.verb}', value)


def _unseen(case: Case) -> Told:
    keys, known = case.rows.keys[:, case.place], case.gauge.categories[case.name].tokens.known
    new = Counter(case.rows.words[(keys != 0) & ~among(known, keys), case.place].tolist())
    if not new:
        return _shares(case, f"{case.name} has new values")
    ((top, count),) = new.most_common(1)
    if len(new) == 1:
        return _shares(case, f'{case.name} has the new value "{top}"', top)
    most = f', mostly "{top}"' if 2 * count > new.total() else f', such as "{top}"' * (count >= 5)
    return _shares(case, f"{case.name} has new values{most}", top if most else None)


def _dominance(case: Case) -> Told:
    part, keys = case.gauge.categories[case.name], case.rows.keys[:, case.place]
    values, first, counts = np.unique(keys, return_index=True, return_counts=True)
    before, after = part.tokens.shares(values), counts / max(int(np.count_nonzero(keys)), 1)
    top = np.argmax(np.where(np.isin(values, [0, *part.tracked]), -np.inf, after - 2 * before))
    word = case.rows.words[first[top], case.place]
    shares = f"{percent(before[top])} to {percent(after[top])} of records"
    return f'{case.name} "{word}" has become common: {shares}', before[top], after[top], word


def _length(case: Case) -> Told:
    before = float(np.median(case.gauge.texts[case.name].reference))
    lengths = texts.lengths(case.rows.texts[:, case.place])
    after = float(np.nanmedian(lengths)) if np.isfinite(lengths).any() else before
    clause = f"median {_from_to(before, after)} characters"
    return f"{case.name} {case.verb}: {clause}", before, after, None


def _words(case: Case) -> Told:
    _, keys, words = texts.words(case.rows.texts[:, case.place])
    values, first, counts = np.unique(keys, return_index=True, return_counts=True)
    if not len(values):
        return _shares(case, f"{case.name} has new words")
    before, after = case.gauge.texts[case.name].tokens.shares(values), counts / len(case.rows)
    gain = after * np.log(after / (before + 1e-3))
    top = [t for t in np.argsort(-gain, kind="stable")[:3] if gain[t] >= gain.max() / 2] or [0]
    named = ", ".join(f'"{words[int(first[t])]}"' for t in top)
    shares = f"{percent(before[top[0]])} to {percent(after[top[0]])} of texts"
    clause = f"{case.name} has rising words, {named}: {shares}"
    return clause, before[top[0]], after[top[0]], words[int(first[top[0]])]


def _direction(case: Case) -> Told:
    moved = case.mean - case.expected
    clause = (
        f"{case.name} moved: its mean is {moved:.2f} standard deviations or more from where it was"
    )
    return clause, 0.0, moved, None


def _norm(case: Case) -> Told:
    before = float(np.median(case.gauge.vectors[case.name].reference))
    lengths = np.linalg.norm(case.rows.blocks(case.gauge.schema)[case.place], axis=1)
    after = float(np.nanmedian(lengths)) if np.isfinite(lengths).any() else before
    return f"{case.name} {case.verb}: median norm {_from_to(before, after)}", before, after, None


def _missing(case: Case) -> Told:
    gone = case.mean > 0.999
    return _shares(case, f"{case.name} is {'no longer sent' if gone else 'missing more often'}")


def _invalid(case: Case) -> Told:
    faults = case.rows.faults[:, case.place]
    how = FAULTS[max(FAULTS, key=lambda fault: int(np.sum(faults == fault)))]
    return _shares(case, f"{case.name} has values that {how}")


def _volume(case: Case) -> Told:
    before, after = float(np.exp(case.expected)), float(np.exp(case.mean))
    clause = f"{after:,.0f} records a window where {before:,.0f} is usual"
    return f"volume {case.verb}: {clause}", before, after, None


TELLERS: dict[str, Callable[[Case], Told]] = {
    "location": _location,
    "spread": _spread,
    "tails": _tails,
    "relation": _relation,
    "share": _share,
    "unseen": _unseen,
    "dominance": _dominance,
    "length": _length,
    "words": _words,
    "direction": _direction,
    "norm": _norm,
    "missing": _missing,
    "invalid": _invalid,
    "volume": _volume,
    "rejected": lambda case: _shares(case, "more records are rejected"),
}
