"""JSON lines on standard output."""

import sys

import msgspec

from monitor.delivery.destinations.base import Destination
from monitor.delivery.messages import Message, content


class Stdout(Destination):
    def send(self, message: Message) -> None:
        # Not through sys.stdout: blocked on a full pipe, its lock would hang the program's exit.
        with open(sys.stdout.fileno(), "wb", closefd=False) as out:
            out.write(msgspec.json.encode(content(message)) + b"\n")
