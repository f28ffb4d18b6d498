"""Made-up records and engine outputs, for tests of what comes after the engine."""

import random
from datetime import UTC, datetime

from msgspec.structs import replace

from monitor.core.alerts import Alert, Change
from monitor.core.snapshot import FieldView, Snapshot

MARCH = datetime(2026, 3, 2, 10, 5, tzinfo=UTC)


def alert(**changes):
    usual = Alert(
        id="a1",
        status="firing",
        stream="pay",
        segment=None,
        kind="drift",
        severity="warning",
        record=27500,
        time=MARCH,
        since=MARCH.replace(minute=0),
        summary="amount rose: median 33.10 to 49.80",
        features=(Change("amount", "location", 0.31, 33.1, 49.8),),
        cause="location",
        diagnosis="unknown",
        windows=1,
        offsets={0: (27000, 27499)},
    )
    return replace(usual, **changes)


def field(name, drift=0.2):
    return FieldView(name, "number", 450, 50, 0, {}, {}, drift, {"psi": 0.1}, None)


def snapshot(*active, **changes):
    usual = Snapshot(
        stream="pay",
        domain="fraud",
        window="5m",
        stage="judging",
        warmup_progress=1.0,
        seasons=(),
        notes=(),
        records=27500,
        rejected={},
        late=0,
        novel=55,
        windows=55,
        time=MARCH.timestamp(),
        novelty_rate=0.002,
        fields=(field("amount"),),
        skipped={},
        segments=0,
        active=active,
        incidents=active,
        timeline=(),
        performance=(),
        mutes={},
        baseline_version=1,
    )
    return replace(usual, **changes)


def payments(windows, shift=0.0, seed=0):
    """Windows of 500 records. The model is as good as ever, whatever `shift` does to `amount`."""
    rng = random.Random(seed)
    for _ in range(windows * 500):
        risk = rng.random()
        fields = {"amount": rng.gauss(50 + 10 * shift, 10), "age": rng.gauss(40, 8)}
        yield {**fields, "risk": risk, "fraud": int(rng.random() < risk)}


def payments_stream(topic, **more):
    model = {"prediction": "risk", "label": "fraud"}
    return {"topic": topic, "domain": "fraud", "window": 500, "warmup": 15000, **model, **more}
