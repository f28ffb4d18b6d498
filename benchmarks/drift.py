"""False alarms, delay and blame on seeded streams, beside River's detectors and a K-S test.

Every peer is at its defaults. For all of them, alarms in an unbroken run of windows count once.
"""

import argparse
from collections.abc import Callable

import numpy as np
import polars as pl
from river import drift
from scipy.stats import ks_2samp

from benchmarks import drift_streams as streams
from benchmarks.drift_streams import FIELDS, JUDGED, ONSET, SECONDS, WARMUP, WINDOW
from monitor import Monitor

GRACE = 50  # windows; a change that is not reported by then is missed, and counts as this late
START = 1_767_225_600  # a Thursday's midnight, as the epoch is

Alarms = list[tuple[int, int]]  # the window, and the field most to blame


def ours(values: np.ndarray) -> Alarms:
    names = [f"x{j}" for j in range(FIELDS)]
    frame = pl.DataFrame(values, schema=names).with_columns(time=START + SECONDS)
    monitor = Monitor(domain="social", time="time", window="1h", warmup=WARMUP * WINDOW)
    alerts = monitor.feed(frame).alerts + monitor.finish()
    return [
        (
            (alert.record - 1) // WINDOW,
            names.index(alert.features[0].name) if alert.features else -1,
        )
        for alert in alerts
        if alert.status == "firing"
    ]


def ks(values: np.ndarray) -> Alarms:
    """Each window against 5,000 records of the warm-up, at 5% with Bonferroni's correction."""
    reference = values[: WARMUP * WINDOW : WARMUP * WINDOW // 5000]
    found = []
    for w in range(WARMUP, WARMUP + JUDGED):
        p = ks_2samp(reference, values[w * WINDOW : (w + 1) * WINDOW], method="asymp").pvalue
        found += [(w, int(p.argmin()))] * bool(p.min() < 0.05 / FIELDS)
    return _runs(found)


def river(make: Callable[[], object]) -> Callable[[np.ndarray], Alarms]:
    """A detector for each field, on every record, standardised by the warm-up."""

    def alarms(values: np.ndarray) -> Alarms:
        warmup, found = values[: WARMUP * WINDOW], {}
        first = (WARMUP - 50) * WINDOW
        for j, column in enumerate(((values[first:] - warmup.mean(0)) / warmup.std(0)).T.tolist()):
            detector = make()
            for i, value in enumerate(column, first):
                detector.update(value)
                if detector.drift_detected and i >= WARMUP * WINDOW:
                    found[i // WINDOW] = min(found.get(i // WINDOW, (i, j)), (i, j))
        return _runs(sorted((w, j) for w, (_, j) in found.items()))

    return alarms


def _runs(found: Alarms) -> Alarms:
    windows = {w for w, _ in found}
    return [(w, j) for w, j in found if w - 1 not in windows]


DETECTORS = {
    "drift-monitor": ours,
    "K-S per window": ks,
    "River ADWIN": river(drift.ADWIN),
    "River Page-Hinkley": river(drift.PageHinkley),
}


def measure(detect: Callable[[np.ndarray], Alarms], seeds: range, details: bool) -> str:
    false, delays, blamed = {}, {}, []
    for name in streams.HEALTHY:
        false[name] = [len(detect(streams.healthy(name, seed))) for seed in seeds]
    for name in streams.CHANGES:
        for seed in seeds:
            later = (a for a in detect(streams.changed(name, seed)) if a[0] >= ONSET // WINDOW)
            window, field = next(later, (10**9, -1))
            delay = min(window - ONSET // WINDOW + 1, GRACE)
            delays.setdefault(name, []).append(delay)
            # A lost relation is as much the partner's.
            blamed += [field == 0 or (field == 1 and "relation" in name)] * (delay < GRACE)
    if details:
        for name, figures in (false | delays).items():
            print(f"  {name:28}{figures}")
    each = np.array([*delays.values()])
    rate = 1000 * np.mean([*false.values()]) / JUDGED
    return f"{rate:.2f} | {np.mean(each < GRACE):.0%} | {np.mean(blamed):.0%} | {each.mean():.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2, help="how many")
    parser.add_argument("--only", choices=DETECTORS, help="one detector, stream by stream")
    args = parser.parse_args()
    print("| detector | false alarms per 1,000 windows | caught | right field | mean delay |")
    print("|---|---|---|---|---|")
    for name, detect in DETECTORS.items():
        if args.only in (None, name):
            print(f"| {name} | {measure(detect, range(args.seeds), bool(args.only))} |", flush=True)


if __name__ == "__main__":
    main()
