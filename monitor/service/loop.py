"""The service in one process: poll, judge, checkpoint, and only then deliver and show."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

from msgspec.structs import replace

from monitor import files, outliers
from monitor.config.root import Config
from monitor.core.stream import Stream
from monitor.decoding import dead_letters
from monitor.delivery import Dispatcher
from monitor.errors import UserError
from monitor.labels import LabelJoin
from monitor.records import Outgoing
from monitor.service.forwarding import Forwarder, Write
from monitor.service.intake import Intake
from monitor.service.pace import CALM_SECONDS, Pace
from monitor.service.source import Source
from monitor.service.verdicts import Verdicts
from monitor.state.store import Store
from monitor.web.commands import Commands
from monitor.web.status import Status

POLL_SECONDS = 0.25
TICK_SECONDS = 0.5


def _no_topics(_: Sequence[Outgoing]) -> None:
    raise UserError("this source has no topics to write to")


class Service:
    """Other threads may read `status`, submit to `commands` and set `stop`."""

    def __init__(self, config: Config, write: Write = _no_topics, stdout: bool = True, calm_seconds: float = CALM_SECONDS) -> None:
        self.status = Status(last_progress=time.time())
        self.commands, self.stop = Commands(), threading.Event()
        self._config, self._write, self._stdout = config, write, stdout
        self._answers: list[tuple[Future[str], str]] = []
        self._pace, self._next_tick = Pace(calm_seconds), 0.0
        self._last_checkpoint: float | None = None

    def run(self, source: Source, store: Store) -> None:
        """Until `stop` is set."""
        config = self._config
        self._source, self._store = source, store
        self._dispatcher = Dispatcher(
            config.deliveries,
            config.streams,
            publish=lambda record: self._write([record]),
            stdout=self._stdout,
        )
        try:
            self._restore()
            while not self.stop.is_set():
                self._turn()
            self._checkpoint()
        finally:
            self._dispatcher.close()
        self._checkpoint()  # without what has just been delivered, so a restart repeats nothing

    def _restore(self) -> None:
        config, saved = self._config, self._store.saved
        self._streams, self._joins, self._intakes, self._forwarders = {}, {}, {}, {}
        for name, settings in config.streams.items():
            stream = self._streams[name] = Stream(name, settings, saved.get(f"stream/{name}"))
            if settings.reference and stream.needs_reference:
                stream.learn_from(files.read(Path(settings.reference), settings, need_time=False))
            if settings.labels.topic:
                self._joins[name] = LabelJoin(self._store.db, stream, settings)
            self._intakes[name] = Intake(name, settings, config.schema_registry, self._source)
            self._forwarders[name] = Forwarder(self._write, saved.get(f"unsent/{name}"))
        self._verdicts = Verdicts(self._streams, self._dispatcher, saved)

    def _turn(self) -> None:
        reads = self._source.poll(POLL_SECONDS)
        now, verdicts = time.time(), self._verdicts
        for read in reads:
            self._intakes[read.stream].offer(read, now)
        if ticking := time.monotonic() >= self._next_tick:
            self._next_tick = time.monotonic() + TICK_SECONDS
            verdicts.tick(now, {name: it.caught_up() for name, it in self._intakes.items()})
        for name in self._streams:
            self._judge(name, now)
        for command, answer in self.commands.drain():
            if refusal := verdicts.obey(command, now):
                answer.set_exception(UserError(refusal))
            else:
                self._answers.append((answer, command.describe()))
        if ticking:
            verdicts.review(now, self._offsets())
        # On first reaching the broker, `start: latest` has fixed a place that must not be lost.
        reached = self._source.reachable and not self.status.broker_reachable
        due = self._pace.is_due(time.monotonic()) and (verdicts.unsaved or self._source.unsaved())
        if verdicts.urgent or reached or due:
            self._checkpoint()
        elif ticking:
            self._show()

    def _judge(self, name: str, now: float) -> None:
        stream, settings = self._streams[name], self._config.streams[name]
        forwarder, outgoing = self._forwarders[name], []
        routed = bool(settings.outliers.topic or settings.outliers.cleaned_topic)
        for topic, records, batch in self._intakes[name].take(now, forwarder.blocked):
            self._pace.records += len(batch)
            if topic == settings.labels.topic:
                self._joins[name].labels(batch)
                outgoing += dead_letters(replace(settings, topic=topic), records, batch)
                self._verdicts.note(name, [])
                continue
            result = stream.feed(batch, now, explain=routed)
            if name in self._joins:
                self._joins[name].predictions(batch)
            self._verdicts.note(name, result.alerts)
            outgoing += dead_letters(settings, records, batch)
            outgoing += outliers.route(settings, records, batch, result, stream) if routed else []
        forwarder.send(outgoing)

    def _checkpoint(self) -> None:
        began = time.monotonic()
        parts = self._verdicts.save(time.time(), self._offsets()) | self._source.unsaved()
        parts |= {f"unsent/{name}": each.save() for name, each in self._forwarders.items()}
        self._store.commit(parts)
        self._source.checkpointed()
        self._verdicts.checkpointed()
        self._pace.done(began, time.monotonic())
        self._last_checkpoint = time.time()
        self._show()
        for answer, text in self._answers:
            answer.set_result(text)
        self._answers.clear()

    def _offsets(self) -> dict[str, dict[int, int]]:
        return {name: self._source.progress(name).offsets for name in self._streams}

    def _show(self) -> None:
        self.status = Status(
            last_progress=time.time(),
            restored=True,
            broker_reachable=self._source.reachable,
            last_checkpoint=self._last_checkpoint,
            problem=self._source.problem,
            streams=tuple(
                replace(intake.status(), snapshot=self._verdicts.shown[name])
                for name, intake in self._intakes.items()
            ),
            deliveries=self._dispatcher.view(),
        )
