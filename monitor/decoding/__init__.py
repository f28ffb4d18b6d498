"""From records as bytes to batches of columns. A bad record is set aside, and costs no other."""

from monitor.decoding.decoder import Decoder, dead_letters
from monitor.decoding.rejects import REASONS, Paused

__all__ = ["REASONS", "Decoder", "Paused", "dead_letters"]
