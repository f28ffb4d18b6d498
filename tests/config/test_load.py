from pathlib import Path

import pytest

from monitor.config.load import load, load_stream, stream_settings
from monitor.config.stream import presets
from monitor.errors import UserError

STREAM = "streams:\n  pay:\n    topic: payments\n    domain: fraud\n"
EXAMPLES = Path(__file__).parents[2] / "config"


@pytest.fixture
def written(tmp_path):
    def write(text):
        path = tmp_path / "config.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.mark.parametrize("domain", presets())
def test_every_domain_has_an_example_that_loads(domain):
    assert domain in {
        stream.domain for stream in load(EXAMPLES / f"{domain}.yaml").streams.values()
    }


def test_a_stream_needs_only_a_topic_and_a_domain(written):
    config = load(written(STREAM))
    assert (config.http.host, config.streams["pay"].window.seconds) == ("127.0.0.1", 300)


def test_values_mean_what_their_setting_needs(written):
    extra = (
        "    ignore: [no, 010, 1.10]\n    ordered: Yes\n    min_effect: 1e-3\n    features: a, b\n"
    )
    kafka = "kafka:\n  options: {api_version: [2, 3], a: '5', b: false, sasl_plain_password: 123}\n"
    config = load(written(kafka + STREAM + extra + "    segment:\n"))
    stream = config.streams["pay"]
    assert (stream.ignore, stream.features) == (("no", "010", "1.10"), ("a", "b"))
    assert (stream.ordered, stream.min_effect, stream.segment) == (True, 0.001, None)
    expected = {"api_version": [2, 3], "a": "5", "b": False, "sasl_plain_password": "123"}
    assert config.kafka.options == expected


def test_variables_work_anywhere_and_stay_one_value(written, monkeypatch):
    monkeypatch.setenv("PORT", "9000")
    monkeypatch.setenv("PASSWORD", "a: b\n#${PORT}")
    monkeypatch.delenv("GROUP", raising=False)
    kafka = "kafka: {sasl: {username: $${USER}, password: ${PASSWORD}}, group: ${GROUP:-a.b}-2}\n"
    config = load(written(kafka + "http: {port: ${PORT}}  # ${NOT_SET}\n" + STREAM))
    assert (config.http.port, config.kafka.group) == (9000, "a.b-2")
    assert config.kafka.sasl.username == "${USER}"
    assert config.kafka.sasl.password.reveal() == "a: b\n#${PORT}"


def test_domains_can_be_changed_and_defined(written):
    domains = """domains:
      fraud: {window: 1m}
      cards: {domain: fraud, min_effect: 0.3}
      slow: {window: 1w, false_alarm: 10y, reminder: 4w}\n"""
    more = "  cards: {topic: c, domain: cards}\n  slow: {topic: s, domain: slow}\n"
    pay, cards, slow = load(written(domains + STREAM + more)).streams.values()
    assert (pay.window.seconds, cards.window.seconds, slow.window.seconds) == (60, 60, 7 * 86400)
    assert (cards.domain, cards.min_effect, cards.baseline) == ("cards", 0.3, "following")
    assert presets()["fraud"]["window"] == "5m"


def test_streams_can_share_settings_through_an_anchor(written):
    text = (
        "streams:\n  a: &base {topic: a, domain: fraud, window: 1m}\n  b: {<<: *base, topic: b}\n"
    )
    stream = load(written("\ufeff" + text.replace("\n", "\r\n"))).streams["b"]
    assert (stream.topic, stream.window.seconds) == ("b", 60)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
FAULTS = [
    (STREAM + "    windw: 5m", "line 5: streams.pay.windw: unknown key; did you mean 'window'?"),
    (STREAM.replace("streams", "stream"), "stream: unknown key; did you mean 'streams'?"),
    (STREAM + "    window: soon", "streams.pay.window: 'soon' is not a span; write a duration"),
    (STREAM + "    start: first", "streams.pay.start: 'first' is unknown; choose from"),
    (STREAM + "    max_segments: 0", "line 5: streams.pay.max_segments: must be at least 1"),
    (STREAM + "    timezone: Mars", "timezone 'Mars' is unknown"),
    (STREAM + "    topic: again", "line 5: streams.pay.topic: is written twice"),
    (STREAM + "    fields: [a]", "streams.pay.fields: must be a section"),
    (STREAM + "    fields: {a: {min: 2, max: 1}}", "streams.pay.fields.a: `min` is above `max`"),
    (STREAM + "    features: [a]\n    ignore: [a]", "'a' is also in `features`"),
    (STREAM + "    time: t\n    segment: t", "'t' is already the `time`"),
    (STREAM + "    labels: {topic: l}", "late labels need `id`, `label` and `prediction`"),
    (STREAM + "    input: {dead_letter_topic: payments}", "the stream reads this topic"),
    (STREAM + "    input: {encoding: klingon}", "encoding 'klingon' is unknown"),
    (STREAM + "    window: 500\nkafka: {replicas: true}", "replicas need a time window"),
    (STREAM + "deliveries: {a: {type: stdout, streams: [pai]}}", "did you mean 'pay'?"),
    (STREAM + "deliveries: {a: {type: slak}}", "deliveries.a.type: 'slak' is unknown; did you"),
    (STREAM + "deliveries: {a: {type: slack}}", "deliveries.a: needs `url`"),
    (STREAM + "domains: {mine: {window: 1h}}", "domains.mine: needs `false_alarm`"),
    (
        STREAM + "state_dir: ${NOT_SET}",
        "state_dir: the environment variable NOT_SET is empty or not set",
    ),
    (STREAM.replace("fraud", "fraus"), "streams.pay.domain: 'fraus' is unknown; did you mean"),
    (STREAM.replace("payments", "my payments"), "streams.pay.topic: is not a topic's name"),
    (STREAM.replace("pay:", "my/pay:"), "name it with letters"),
    ("streams:\n  pay:\n    domain: fraud", "streams.pay: needs `topic`"),
    ("streams:\n\tpay: {}", "YAML takes spaces, not tabs"),
    ("", "name at least one stream"),
    ("- a", "must be a section"),
    ("a: &a [*a]", "an alias holds itself"),
    (BOMB, "more than 200,000 values"),
    ("#" * (2 << 20), "larger than 1 MiB"),
    (STREAM.encode("utf-16"), "save it as UTF-8"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_an_error_names_the_key_and_the_fix(written, text, message):
    with pytest.raises(UserError) as error:
        load(written(text))
    assert message in str(error.value)


@pytest.mark.parametrize(
    "line",
    [
        "kafka: {sasl: {username: u, password:hunter2}}",
        "kafka: {sasl: {username: u, password: abc,hunter2}}",
        "kafka: {sasl: {username: u, password: *hunter2}}",
        "kafka: {sasl: {username: u, password: !hunter2 }}",
        "kafka: {sasl: {username: u, password: [hunter2]}}",
        "kafka: {sasl: {username: u, password: 'hunter2}}",
        "kafka: {sasl: {username: u, pasword: hunter2}}",
        "kafka: {sasl: {username: u, password: p, mechanism: ${SECRET}}}",
        "kafka: {session_timeout: ${SECRET}}",
        "http: {token: hunter2}",
        "deliveries: {a: {type: slack, url: hooks.example/hunter2}}",
    ],
)
def test_no_error_repeats_a_secret(written, monkeypatch, line):
    monkeypatch.setenv("SECRET", "hunter2")
    with pytest.raises(UserError, match="line 5") as error:
        load(written(STREAM + line))
    assert "hunter2" not in str(error.value)


def test_one_stream_can_be_loaded_and_overridden_without_the_secrets(written):
    path = written("http: {token: ${NOT_SET}}\n" + STREAM + "    input: {encoding: cp1252}\n")
    name, stream = load_stream(path, None, {"window": "500", "input": {"encoding": None}})
    assert (name, stream.window.records, stream.input.encoding) == ("pay", 500, "cp1252")
    with pytest.raises(UserError, match="did you mean 'pay'"):
        load_stream(path, "pai")
    with pytest.raises(UserError, match="say which stream"):
        load_stream(written(STREAM + "  other: {domain: cyber}"))


def test_settings_from_flags():
    assert stream_settings({"domain": "cyber", "window": 500, "time": None}).window.records == 500
    with pytest.raises(UserError, match=r"^window: '0' is not a span"):
        stream_settings({"domain": "cyber", "window": 0})
