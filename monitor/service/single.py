"""The service in one process: judge, checkpoint, and only then deliver and show."""

import threading
import time
from concurrent.futures import Future
from contextlib import closing

from msgspec.structs import replace

from monitor.config.root import Config
from monitor.core.alerts import Result
from monitor.core.batch import Batch
from monitor.core.packing import pack, unpack
from monitor.core.summarising.summariser import Lens
from monitor.errors import UserError
from monitor.labels import LabelJoin
from monitor.records import Outgoing
from monitor.service.forwarding import Write, no_topics
from monitor.service.intake import Intake
from monitor.service.loop import Pace, loop
from monitor.service.source import Read, Source
from monitor.service.verdicts import Verdicts
from monitor.state.store import Store
from monitor.web.commands import Commands
from monitor.web.status import Status


class Service:
    """Other threads may read `status`, submit to `commands` and set `stop`."""

    def __init__(
        self, config: Config, write: Write = no_topics, stdout: bool = True, calm_seconds: float = 5
    ) -> None:
        self.status = Status(last_progress=time.time())
        self.commands, self.stop = Commands(), threading.Event()
        self._config, self._write, self._stdout = config, write, stdout
        self._pace = Pace(calm=calm_seconds, busy=0.25, share=0.04)
        self._answers: list[tuple[Future[str], str]] = []
        self._last_checkpoint: float | None = None

    def run(self, source: Source, store: Store) -> None:
        """Until `stop` is set."""
        config, self._source, self._store = self._config, source, store
        self._verdicts = Verdicts(config, store.saved, self._write, self._stdout)
        with closing(self._verdicts):
            self._joins = {
                name: LabelJoin(store.db, self._verdicts.streams[name], settings)
                for name, settings in config.streams.items()
                if settings.labels.topic
            }
            self._intakes = {
                name: Intake(name, config, source, self._write) for name in config.streams
            }
            for name, intake in self._intakes.items():
                if unsent := store.saved.get(f"unsent/{name}"):
                    intake.forwarder.send(unpack(unsent, list[Outgoing]))
            loop(source, self, self._pace, self.stop)
            self.checkpoint(source.unsaved())
        self.checkpoint({})  # less what has just been delivered, so that a restart repeats nothing
        source.checkpointed()

    @property
    def urgent(self) -> bool:
        return self._verdicts.urgent

    @property
    def unsaved(self) -> bool:
        return self._verdicts.unsaved

    def take(self, reads: list[Read], now: float, ticking: bool) -> None:
        for read in reads:
            self._intakes[read.stream].offer(read, now)
        for name, intake in self._intakes.items():
            if ticking:
                self._verdicts.tick(name, now, *intake.standing(now))
            intake.drain(now, self)
        for command, answer in self.commands.drain():
            if refusal := self._verdicts.obey(command, now):
                answer.set_exception(UserError(refusal))
            else:
                self._answers.append((answer, command.describe()))
        if ticking:
            self._verdicts.review(now, self._offsets())

    def feed(self, stream: str, batch: Batch, now: float, explain: bool) -> Result:
        result = self._verdicts.streams[stream].feed(batch, now, explain=explain)
        if stream in self._joins:
            self._joins[stream].predictions(batch)
        self._verdicts.note(stream, result.alerts)
        return result

    def feed_labels(self, stream: str, batch: Batch) -> None:
        self._joins[stream].labels(batch)
        self._verdicts.note(stream, [])

    def lens(self, stream: str) -> Lens:
        return self._verdicts.streams[stream].lens

    def checkpoint(self, offsets: dict[str, bytes]) -> None:
        unsent = {f"unsent/{name}": pack(it.forwarder.unsent) for name, it in self._intakes.items()}
        for _, parts in self._verdicts.save(time.time(), self._offsets()):
            self._store.write(parts)
        self._store.commit(unsent | offsets)
        self._verdicts.checkpointed()
        self._last_checkpoint = time.time()
        self.show()
        while self._answers:
            answer, text = self._answers.pop()
            answer.set_result(text)

    def show(self) -> None:
        now = time.time()
        self.status = Status(
            last_progress=now,
            restored=True,
            broker_reachable=self._source.reachable,
            last_checkpoint=self._last_checkpoint,
            problem=self._source.problem,
            streams=tuple(
                replace(intake.status(now), snapshot=self._verdicts.shown[name])
                for name, intake in self._intakes.items()
            ),
            deliveries=self._verdicts.deliveries(),
        )

    def _offsets(self) -> dict[str, dict[int, int]]:
        return {name: self._source.progress(name).offsets for name in self._intakes}
