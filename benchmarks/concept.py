"""False concept alerts, delay and dating, on seeded models whose labels come at different paces.

python -m benchmarks.concept [SEEDS]
"""

import argparse
from statistics import median

import numpy as np

from tests.health.models import classifier, feed, fraud, hour_of, paces, regressor, split, start

HOURS, CHANGE = 400, 300  # each hour is a window of 500 records
MODELS = {"boundary turns": classifier, "recall halves": fraud, "errors x1.5": regressor}
CASES = [
    *((model, pace) for model in MODELS for pace in ("same record", "mean 10 h")),
    *(("boundary turns", pace) for pace in paces(classifier(1))),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="?", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    print(f"{'change':16}{'labels':34}false  caught  delay  onset off by (windows, medians)")
    for model, pace in CASES:
        false, delays, errors = 0, [], []
        for seed in seeds:
            frame = MODELS[model](HOURS, CHANGE, seed=seed)
            if pace == "same record":
                alerts = feed(start(), frame)
            else:
                usual = np.random.default_rng(seed).exponential(10, frame.height)
                alerts = feed(start(), *split(frame, paces(frame).get(pace, usual)))
            alerts = [alert for alert in alerts if alert.kind == "concept"]
            false += sum(hour_of(alert.time) <= CHANGE for alert in alerts)
            for alert in [alert for alert in alerts if hour_of(alert.time) > CHANGE][:1]:
                delays.append(hour_of(alert.time) - CHANGE)
                errors.append(abs(hour_of(alert.since) - CHANGE))
        figures = f"{median(delays):7.0f}{median(errors):7.0f}" if delays else ""
        print(f"{model:16}{pace:34}{false:5}{len(delays):6}/{len(seeds)}{figures}", flush=True)
    gap = max(map(estimate_gap, seeds))
    print(f"under input shift, the estimated accuracy is at most {gap:.3f} from the realised")


def estimate_gap(seed: int) -> float:
    stream = start()
    feed(stream, classifier(70, shifts=50, probabilities=True, seed=seed))
    [model] = stream.snapshot().performance
    return abs(model.estimated["accuracy"] - model.realised["accuracy"])


if __name__ == "__main__":
    main()
