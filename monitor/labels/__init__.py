"""Late labels, joined to their predictions on disk."""

from monitor.labels.join import LabelJoin, label_settings
from monitor.labels.replay import replayed

__all__ = ["LabelJoin", "label_settings", "replayed"]
