"""Dates a rise in a model's errors, which says from when its data is worth retraining on."""

import numpy as np

from monitor.core.arrays import Floats

MOST_POINTS = 100  # that ADWIN is fed for a window


def dated(count: Floats, total: Floats, age: int, adwin: bool) -> int:
    """How many of the last windows are after the change.

    The tracker's CUSUM says `age`. River's ADWIN (Bifet and Gavalda, 2007) gives a second opinion,
    and the one that parts the errors more cleanly is taken.
    """
    ages = [min(age, len(count)), *(_adwin_ages(count, total) if adwin else ())]
    return max(ages, key=lambda each: _contrast(count, total, each))


def _adwin_ages(count: Floats, total: Floats) -> list[int]:
    from river.drift import ADWIN

    points = np.clip(count, 1, MOST_POINTS).astype(int)
    window_of = np.repeat(np.arange(len(count)), points)
    mean = total / count
    detector, ages = ADWIN(clock=8), []
    # ADWIN's bound is for values between 0 and 1.
    for i, value in enumerate((mean / (mean.max() or 1))[window_of].tolist()):
        detector.update(value)
        if detector.drift_detected:
            ages.append(len(count) - int(window_of[min(i, max(0, i + 1 - int(detector.width)))]))
    return ages


def _contrast(count: Floats, total: Floats, age: int) -> float:
    before, after = count[:-age].sum(), count[-age:].sum()
    if not before:
        return 0.0
    rise = total[-age:].sum() / after - total[:-age].sum() / before
    return float(rise * np.sqrt(before * after))
