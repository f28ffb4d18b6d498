import json

import numpy as np

from monitor.config.load import stream_settings
from monitor.decoding import Decoder
from monitor.records import Records

NOW = 1_772_445_900.0  # 2026-03-02T10:05:00Z


def settings(**written):
    return stream_settings({"domain": "fraud", "topic": "payments", **written})


def records(values, headers=None):
    """Bytes and None go as they are, and anything else as JSON."""
    values = [v if v is None or isinstance(v, bytes) else json.dumps(v).encode() for v in values]
    n = len(values)
    keys = [b"key"] * n
    return Records(
        values, keys, headers or [()] * n, np.full(n, 3), np.arange(n) + 100, np.full(n, NOW)
    )


def decode(values, **written):
    return Decoder(settings(**written)).decode(records(values))


def rows(batch):
    """Each record's fields, or the reason for which it was rejected."""
    found = batch.frame.to_dicts() if batch.frame.width else [{}] * len(batch)
    assert len(found) == len(batch)
    present = [{name: value for name, value in row.items() if value is not None} for row in found]
    assert not any(present[row] for row in batch.rejected)
    return [batch.rejected.get(row, fields) for row, fields in enumerate(present)]
