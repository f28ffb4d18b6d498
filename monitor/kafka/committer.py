"""Commits one process's offsets to its group. They serve lag tools, and are never read back."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing

from monitor.errors import UserError
from monitor.kafka.client import Client, Fault, Offsets, Refused

log = logging.getLogger(__name__)

COMMIT_SECONDS = 5.0


class Committer:
    """On a thread of its own, so that a group without a coordinator holds up nothing."""

    def __init__(self, client: Client, offsets: Callable[[], Offsets]) -> None:
        self._client, self._offsets = client, offsets
        self._committed: Offsets = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="committer", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Allows a moment for the last commit."""
        self._stop.set()
        self._thread.join(2)

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._keep_committing()
            except Refused:
                log.info("no right to commit offsets: lag tools will not see this monitor")
                return
            except (Fault, UserError) as error:
                log.debug("offsets were not committed: %s", error)
                self._stop.wait(COMMIT_SECONDS)

    def _keep_committing(self) -> None:
        while not self._offsets():  # the broker has not been reached yet
            if self._stop.wait(1):
                return
        with closing(self._client.admin()) as admin:
            stopping = False
            while not stopping:
                stopping = self._stop.wait(COMMIT_SECONDS)
                if (offsets := self._offsets()) != self._committed:
                    admin.commit(offsets)
                    self._committed = offsets
