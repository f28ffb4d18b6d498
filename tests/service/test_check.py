from deploy.kafka.broker import free_port
from tests.service.records import STREAM, payments


def test_it_says_what_would_be_watched_and_changes_nothing(real_kafka, monitors):
    topic, section = real_kafka.topic(2), real_kafka.settings(replicas=True)
    real_kafka.send(topic, [*payments(0, 900), b"{broken"], lambda i: i % 2)
    monitor = monitors(kafka=section, streams={"pay": STREAM | {"topic": topic}})
    done = monitor.command("check")
    assert done.returncode == 0, done.stdout + done.stderr
    for expected in (
        "partitions 2, records about 901",
        "1 malformed",
        "partition 0, offset 450",
        "numbers: amount, fee",
        "categories: country",
        f"Create on the topics {section['group']}.state, {section['group']}.summaries",
    ):
        assert expected in done.stdout
    assert not monitor.state.exists()
    assert not real_kafka.partitions(f"{section['group']}.state")


def test_every_problem_is_listed(real_kafka, monitors):
    topic = real_kafka.topic()
    real_kafka.send(topic, payments(0, 100))
    streams = {
        "typo": STREAM | {"topic": topic, "segment": "contry"},
        "timeless": STREAM | {"topic": topic, "time": "when"},
        "lost": STREAM | {"topic": "no-such-topic", "reference": "no-such-file.csv"},
    }
    done = monitors(kafka=real_kafka.settings(), streams=streams).command("check")
    assert done.returncode == 1
    problems = [line for line in done.stdout.splitlines() if "PROBLEM" in line]
    causes = [
        "no-such-topic",
        "no-such-file.csv",
        "cannot be read",
        "'when'",
        "did you mean 'country'?",
    ]
    assert len(problems) == len(causes)
    assert all(cause in line for cause, line in zip(causes, problems, strict=True))


def test_a_broker_that_is_down_is_named(monitors):
    section = {"bootstrap_servers": f"127.0.0.1:{free_port()}"}
    done = monitors(kafka=section, streams={"pay": STREAM | {"topic": "pay"}}).command("check")
    assert done.returncode == 2
    assert f"cannot use Kafka at {section['bootstrap_servers']}" in done.stderr
