"""Faults against a real broker on loopback, for one process and for three replicas.

    python -m benchmarks.chaos [--short] [--seed N] [--client librdkafka] [--only replicas]

Records flow in steps, and in each step one fault strikes at a random moment. Afterwards every
record must have been counted once, every window must hold what it holds in an undisturbed run,
and each injected change must have given one incident and one retraining id.
"""

import argparse
import json
import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import msgspec
import numpy as np
import polars as pl

from benchmarks.rig import EPOCH, Rig, counted, lines, produce, rigged, table
from monitor.config.load import load
from monitor.core.snapshot import Snapshot
from monitor.core.stream import Stream
from monitor.state.parts import from_blocks
from monitor.state.store import DATABASE, read
from tests.support.broker import until
from tests.support.service import Monitor

HOUR = 3600
WINDOWS_A_STEP = 12
SLICES, SLICE_SECONDS = 6, 0.25  # a step's flow; each slice is whole windows
SESSION = 6
TAKEOVER = SESSION + 15
FAULTS = ("kill", "freeze", "leave", "restart the broker", "add a partition", "kill")


class Data:
    """Windows of uneven size. Every sixth step from the third on, one number is shifted."""

    def __init__(self, records: int, steps: int, seed: int) -> None:
        chance, windows = np.random.default_rng(seed), steps * WINDOWS_A_STEP
        times = np.sort(chance.uniform(0, windows * HOUR, records)).round(3)
        self.window = (times // HOUR).astype(int)
        frame = table(records, seed).with_columns(at=pl.Series(EPOCH + times))
        self.changes = {step: f"n{2 * (step // 6) % 16}" for step in range(3, steps - 2, 6)}
        for step, name in self.changes.items():
            # It is still going on when a step ends, where the monitor has caught up.
            first = step * WINDOWS_A_STEP + 4
            during = pl.Series((self.window >= first) & (self.window < first + WINDOWS_A_STEP))
            frame = frame.with_columns(pl.col(name) + during * pl.col(name).std() / 2)
        self.lines = lines(frame)

    def before(self, step: float) -> int:
        return int(np.searchsorted(self.window, round(step * WINDOWS_A_STEP)))


class Trial:
    def __init__(self, rig: Rig, data: Data, size: int, client: str, seed: int) -> None:
        self.rig, self.data, self.size, self.chance = rig, data, size, random.Random(seed)
        self.topic, self.alerts, self.partitions = rig.kafka.topic(12), rig.kafka.topic(), 12
        self.client = client
        self.section = rig.kafka.settings(
            client=client, replicas=size > 1, session_timeout=f"{SESSION}s"
        )
        self.producer = rig.kafka.producer(reconnect_backoff_max_ms=500)
        self.fleet = [self.monitor(self.section, self.alerts).launch() for _ in range(size)]
        self.takeovers: list[float] = []

    def monitor(self, section: dict, alerts: str) -> Monitor:
        stream = {"topic": self.topic, "domain": "fraud", "time": "at", "window": "1h"}
        stream |= {"retrain": {"after": 3, "cooldown": "1s"}}
        bus = {"type": "kafka", "topic": alerts, "send": ["alerts", "retraining"]}
        return self.rig.monitor(kafka=section, streams={"s": stream}, deliveries={"bus": bus})

    def step(self, step: int, fault: str) -> float:
        """Returns the seconds from the fault until all of the step's records are in the verdict."""
        victim = self.chance.choice(self.wait(self.working))
        with ThreadPoolExecutor(1) as pool:
            flow = pool.submit(self.flow, step)
            time.sleep(self.chance.uniform(0, (SLICES - 2) * SLICE_SECONDS))
            struck = time.monotonic()
            self.strike(fault, victim)
            flow.result()
        self.wait(lambda: counted(self.fleet) >= self.data.before(step + 1))
        seconds = time.monotonic() - struck
        if self.size > 1 and fault in ("kill", "freeze", "leave"):
            self.takeovers.append(seconds)
            # It comes back, or wakes believing that it is still its turn, during the next step.
            victim.process.send_signal(signal.SIGCONT) if fault == "freeze" else victim.launch()
            self.fleet.append(victim)
        if fault == "add a partition":  # a producer learns of one late, at its metadata refresh
            self.partitions += 1
            self.producer.list_topics(self.topic, 30)
            time.sleep(2)
        if step in self.data.changes:  # retraining waits for a monitor that has caught up
            triggers = sum(each <= step for each in self.data.changes)
            self.wait(lambda: len(self.said(self.alerts)[1]) >= triggers)
        return seconds

    def flow(self, step: int) -> None:
        for part in range(SLICES):
            first, last = (self.data.before(step + k / SLICES) for k in (part, part + 1))
            produce(self.producer, self.topic, self.data.lines[first:last], self.partitions)
            time.sleep(SLICE_SECONDS)

    def strike(self, fault: str, victim: Monitor) -> None:
        if fault == "add a partition":
            self.rig.kafka.grow(self.topic, self.partitions + 1)
        elif fault == "restart the broker":
            self.rig.broker.stop(kill=self.chance.random() < 0.5)
            self.rig.broker.start()
        elif fault == "freeze":
            victim.process.send_signal(signal.SIGSTOP)
        else:
            victim.kill() if fault == "kill" else victim.stop()
        if fault in ("kill", "freeze", "leave") and self.size > 1:
            self.fleet.remove(victim)
        elif fault == "freeze":
            time.sleep(SESSION + 2)
            victim.process.send_signal(signal.SIGCONT)
        elif fault in ("kill", "leave"):
            victim.launch()

    def working(self) -> list[Monitor]:
        return [it for it in self.fleet if (it.url or it.listening()) and it.ready()]

    def wait(self, condition):
        def checked():
            ended = [it.log() for it in self.fleet if it.process.poll() is not None]
            assert not ended, f"a monitor ended by itself:\n{ended[0]}"
            time.sleep(0.15)
            with suppress(httpx.TransportError):  # from one that is ending, as the next look shows
                return condition()

        return until(checked, 120, lambda: "\n".join(it.log()[-3000:] for it in self.fleet))

    def said(self, topic: str) -> tuple[dict[str, str], set[str]]:
        """The field that each incident blames, by its id, and the retraining ids."""
        incidents, triggers = {}, set()
        for message in self.rig.kafka.read(topic):
            content = json.loads(message.value())
            if dict(message.headers())["type"] == b"retraining":
                triggers.add(content["id"])
            elif content["status"] == "firing":
                blamed = [change["name"] for change in content["features"][:1]]
                incidents[content["id"]] = " ".join([content["kind"], *blamed])
        return incidents, triggers

    def final(self) -> Snapshot:
        for monitor in self.fleet:
            monitor.until(monitor.listening)
            monitor.stop()
        if self.size == 1:
            return saved_snapshot(self.fleet[0])
        parts = self.rig.kafka.read(f"{self.section['group']}.state")
        *_, last = (part.value() for part in parts if part.key() == b"snapshot/s")
        return msgspec.msgpack.decode(last, type=Snapshot)

    def undisturbed(self) -> Snapshot:
        calm = self.monitor(self.rig.kafka.settings(client=self.client), self.rig.kafka.topic())
        calm.start().counts(len(self.data.lines))
        calm.stop()
        return saved_snapshot(calm)


def saved_snapshot(monitor: Monitor) -> Snapshot:
    settings = load(monitor.path).streams["s"]
    saved = dict(read(monitor.state / DATABASE))
    return Stream("s", settings, from_blocks("stream/s", saved)).snapshot()


def run(rig: Rig, size: int, records: int, steps: int, client: str, seed: int) -> bool:
    data = Data(records, steps, seed)
    trial = Trial(rig, data, size, client, seed)
    faults = [FAULTS[step % len(FAULTS)] for step in range(steps)]
    trial.chance.shuffle(faults)
    print(f"\n{size} process(es), {client}, seed {seed}: {records:,} records, {steps} faults")
    for step, fault in enumerate(faults):
        print(
            f"  {step + 1:2} {fault:20} all counted after {trial.step(step, fault):4.1f} s",
            flush=True,
        )
    end, calm = trial.final(), trial.undisturbed()
    incidents, triggers = trial.said(trial.alerts)
    sent = np.bincount(data.window).tolist()
    windows = [[point.records for point in it.timeline] for it in (end, calm)]
    checks = {
        f"counted once: {end.records:,} records, {end.late} late": end.records == records,
        f"{len(windows[0])} windows hold what an undisturbed run's do, and what was sent": (
            windows[0][: len(sent) - 1] == windows[1][: len(sent) - 1] == sent[:-1]
        ),
        f"one incident a change: {', '.join(incidents.values())}": (
            list(incidents.values()) == [f"drift {name}" for name in data.changes.values()]
        ),
        f"one retraining id a change: {len(triggers)}": len(triggers) == len(data.changes),
    }
    if slowest := max(trial.takeovers, default=0):
        checks[f"slowest takeover {slowest:.1f} s, of {TAKEOVER} allowed"] = slowest <= TAKEOVER
    for text, holds in checks.items():
        print(f"  {'ok    ' if holds else 'FAILED'} {text}")
    return all(checks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--short", action="store_true", help="6 faults and 120,000 records")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--client", default="kafka-python", choices=["kafka-python", "librdkafka"])
    parser.add_argument("--only", choices=["single", "replicas"])
    given = parser.parse_args()
    records, steps = (120_000, 6) if given.short else (1_000_000, 30)
    sizes = {"single": [1], "replicas": [3], None: [1, 3]}[given.only]
    with rigged() as rig:
        results = [run(rig, size, records, steps, given.client, given.seed) for size in sizes]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
