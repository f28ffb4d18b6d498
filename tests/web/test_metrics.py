import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from monitor.core.snapshot import Performance
from monitor.delivery.view import DeliveryView, DestinationView, LedgerView
from monitor.web.catalogue import METRICS, PREFIX
from monitor.web.status import StreamStatus
from tests.support.prometheus import tool
from tests.support.samples import alert, field, snapshot

ODD = 'a "b"\\\n{ü}'


def scrape(web):
    families = text_string_to_metric_families(web.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    found = {(s.name.removeprefix(PREFIX), *s.labels.values()): s.value for s in samples}
    assert len(found) == len(samples)
    return found


def show_everything(web):
    model = Performance("hush", {"loss": 0.2}, {"loss": 0.1}, {}, 0.9)
    incidents = [alert(id=name, segment=name, summary="hush") for name in ("hush1", "hush2")]
    view = snapshot(
        *incidents,
        fields=(field(ODD),),
        rejected={"malformed": 2},
        performance=(model,),
        labels={"pending": 4, "joined": 9},
    )
    ledger = LedgerView(tuple(incidents), 1, None, "cooldown", ())
    web.show(
        streams=(StreamStatus(name="pay", snapshot=view, lag=3, last_record=1.0),),
        last_checkpoint=1.0,
        deliveries=DeliveryView(
            (DestinationView("out", 1, 1.0, 0, 4, 0, "HTTP 500"),), {"pay": ledger}
        ),
    )


def test_every_metric_is_served_with_its_labels_and_no_data_value(site):
    web = site()
    show_everything(web)
    text = web.get("/metrics").text
    served = {
        sample.name.removeprefix(PREFIX): set(sample.labels)
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert served == {name: set(labels.split()) for name, (labels, _) in METRICS.items()}
    assert "hush" not in text
    found = scrape(web)
    assert found["feature_missing_ratio", ODD, "pay"] == 0.1
    assert (found["alert_active", "drift", "pay"], found["alert_active", "quality", "pay"]) == (
        1,
        0,
    )
    assert found["incidents", "drift", "warning", "pay"] == 2
    assert found["rejected_records_total", "malformed", "pay"] == 2
    assert found["rejected_records_total", "too_deep", "pay"] == 0
    assert found["delivery_up", "out"] == 0


def test_promtool_finds_no_fault(site):
    web = site()
    show_everything(web)
    assert tool("promtool", "check", "metrics", stdin=web.get("/metrics").text) == ""


def test_the_cap_on_series_keeps_the_fields_in_alarm(site):
    web = site()
    fields = (*(field(f"f{n}") for n in range(999)), field("culprit", drift=3))
    for streams, kept in ((1, 50), (100, 10)):
        web.show(*(snapshot(stream=f"s{n}", fields=fields) for n in range(streams)))
        found = scrape(web)
        assert sum(key[0] == "feature_drift" for key in found) == streams * kept
        assert found["feature_drift", "culprit", "s0"] == found["drift", "s0"] == 3
        assert found["features_omitted", "s0"] == 1000 - kept


def test_a_replica_that_does_not_judge_reports_only_its_reading(site):
    web = site()
    web.show(
        streams=(StreamStatus(name="pay", snapshot=snapshot(alert()), judge=False, lag=7),),
        deliveries=DeliveryView((), {"pay": LedgerView((alert(),), 1, None, None, ())}),
    )
    found = scrape(web)
    assert found["lag_records", "pay"] == 7
    assert not {"records_total", "alert_active", "incidents"} & {key[0] for key in found}


def test_an_unknown_lag_does_not_look_healthy(site):
    web = site()
    web.show(streams=(StreamStatus(name="pay"),), broker_reachable=False)
    found = scrape(web)
    assert ("lag_records", "pay") not in found
    assert found["ready",] == found["broker_reachable",] == 0


def test_the_reference_matches_the_code():
    text = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \|(.*?)\| (.*) \|$", text, re.MULTILINE)
    listed = {name: (labels.strip().replace(",", ""), meaning) for name, labels, meaning in rows}
    assert listed == METRICS
