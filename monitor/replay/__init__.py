"""Runs a file through the service's own engine, with no Kafka and no deliveries."""

from monitor.replay.outputs import Paths
from monitor.replay.run import replay

__all__ = ["Paths", "replay"]
