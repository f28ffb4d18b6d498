"""What becomes of a flagged record's values, in a cleaned topic or file."""

import numpy as np

from monitor.config.novelty import OutlierSettings
from monitor.core.arrays import Floats
from monitor.core.novelty.space import Space
from monitor.core.rows import Rows


def bounded(rows: Rows, space: Space, settings: OutlierSettings) -> Floats:
    """The new value of each of the space's numbers that is capped or winsorised; otherwise NaN."""
    low, high = -settings.deviations, settings.deviations
    if settings.treatment == "winsorise":
        low, high = space.tails
    slots = space.slots(rows)
    centre, scale, values = space.centre[slots], space.scale[slots], rows.numbers[:, space.numbers]
    # Compared in deviations, where a value that is itself the limit is exactly on it.
    z = (values - centre) / scale
    return np.where((z < low) | (z > high), centre + scale * np.clip(z, low, high), np.nan)


def weights(excess: Floats) -> Floats:
    """Huber's: 1 up to the cut-off, then falling as the score rises to `excess` times it."""
    return 1 / np.maximum(excess, 1)
