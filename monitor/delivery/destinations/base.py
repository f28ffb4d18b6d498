"""What a sender expects of a destination."""

from collections.abc import Sequence

from monitor.delivery.messages import Message, Notice


class Failed(Exception):
    """The destination is in trouble: try again later. The text is shown, so it holds no secret."""

    def __init__(self, text: str, retry_after: float = 0) -> None:
        super().__init__(text)
        self.retry_after = retry_after


class Refused(Failed):
    """The trouble may be this message's: let others pass it."""


class Gone(Failed):
    """The destination asks never to be called again. Its messages wait for a restart."""


class Destination:
    """Used by one thread only. Its methods may block, and raise unless the message arrived."""

    pause = 0.0  # seconds between messages
    forgets = False  # if so, `repeat` is called about once a minute

    def send(self, message: Message) -> None:
        raise NotImplementedError

    def repeat(self, notices: Sequence[Notice]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass
