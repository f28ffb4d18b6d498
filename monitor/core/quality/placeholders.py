"""Numbers that stand for "no reading", such as -999. They are invalid values, and no drift."""

import numpy as np
from msgspec.structs import replace

from monitor.core.arrays import Floats
from monitor.core.rows import OUT_OF_RANGE
from monitor.core.summarising.summary import HIGH, LOW, Summary

NINES = [999, 999.9, 9999, 9999.9, 99_999, 999_999]
INTEGER_ENDS = [-(2**15), 2**15 - 1, 2**16 - 1, -(2**31), 2**31 - 1, 2**32 - 1]
PLACEHOLDERS = np.array([-99, -99.9, *NINES, *(-n for n in NINES), *INTEGER_ENDS])
FIRST_FAULT = OUT_OF_RANGE + 1  # in `Rows.faults`, each placeholder has a number from here on


def marked(summary: Summary, reach: Floats) -> Summary:
    """The summary with its sample's placeholders made invalid. They must be most of the values
    outside `reach`, which has a low and a high end for each number."""
    beyond = (summary.moments[LOW] < reach[0]) | (summary.moments[HIGH] > reach[1])
    rows = summary.sample
    for j in np.flatnonzero(beyond).tolist():
        column = summary.sample.numbers[:, j]
        far = column[(column < reach[0, j]) | (column > reach[1, j])]
        counts = (far[:, None] == PLACEHOLDERS).sum(axis=0)
        for k in np.flatnonzero(counts).tolist() if 2 * counts.sum() > len(far) else ():
            if rows is summary.sample:
                rows = replace(rows, numbers=rows.numbers.copy(), faults=rows.faults.copy())
            which = column == PLACEHOLDERS[k]
            rows.numbers[which, j], rows.faults[which, j] = np.nan, FIRST_FAULT + k
    return summary if rows is summary.sample else replace(summary, sample=rows)
