"""The channels that are about a whole window, read from its summary's exact counts."""

import numpy as np

from monitor.core.drift.channels import POWERS, Channel, Reading
from monitor.core.summarising.windows import Window

VOLUME = Channel("", "volume", unit=2.5)  # a quarter more or less is the least that matters
REJECTED = Channel("", "rejected", kind="quality", share=True, rises=True)
NOVELTY = Channel("", "novelty", kind="novelty", share=True, rises=True)
WHOLE = [VOLUME, REJECTED, NOVELTY]


def novel_run(window: Window) -> float:
    """How many novel records in a row there are, on average."""
    novel = window.summary.sample.novel
    count = np.count_nonzero(novel)
    return float(count / (count - np.count_nonzero(novel[1:] & novel[:-1]))) if count else 1.0


def read_whole(window: Window, clump: float = 1.0) -> Reading:
    """`clump` is how many novel records tend to come in a run."""
    summary, reading = window.summary, np.zeros((POWERS, len(WHOLE)))
    if window.whole:
        # As many draws of variance 1 about its logarithm: the noise of a Poisson count.
        x = np.log(summary.records)
        reading[:, 0] = 1, x, x**2 + 1, x**3 + 3 * x, x**4 + 6 * x**2 + 3
        reading[:, 0] *= summary.records
    reading[0, 1], reading[1:, 1] = summary.records, sum(summary.refused.values())
    reading[0, 2], reading[1:, 2] = summary.scored / clump, summary.novel / clump
    return reading
