import numpy as np

from monitor import files
from monitor.config.load import stream_settings
from tests.decoding.helpers import rows


def read(folder, content, name="data.csv", **written):
    """Each record of a file with this content: its values and time, or why it was rejected."""
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    found = []
    for batch in files.read(path, stream_settings({"domain": "fraud", **written})):
        assert batch.offset.tolist() == list(range(len(found), len(found) + len(batch)))
        for row, time in zip(rows(batch), batch.time, strict=True):
            if isinstance(row, dict):
                row = {k: _number(v) for k, v in row.items() if k != written.get("time")}
                row |= {"time": time} if np.isfinite(time) else {}
            found.append(row)
    return found


def _number(value):
    try:
        return float(value)
    except (TypeError, ValueError):
        return value
