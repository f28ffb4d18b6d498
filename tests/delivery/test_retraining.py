"""The retraining policy, as timelines."""

import pytest

from monitor.config.load import stream_settings
from monitor.core.alerts import Change
from monitor.core.packing import pack, unpack
from monitor.core.snapshot import Performance
from monitor.retraining import Schedule, Stretch, Trigger
from tests.support.samples import MARCH, alert, snapshot

HOUR = 3600
LASTING = alert(windows=100)
FAULT = alert(id="q", kind="quality", diagnosis="broken_feed", windows=100)


class Timeline:
    def __init__(self, domain="fraud", **policy):
        self.settings = stream_settings({"domain": domain, "topic": "t", "retrain": policy})
        self.saved = pack(Schedule())

    def at(self, hours, *active, current=True, position=None, **changes):
        """Each step is also a restart."""
        schedule, now = unpack(self.saved, Schedule), MARCH.timestamp() + hours * HOUR
        positions = {0: 100 * hours if position is None else position}
        view = snapshot(*active, time=now, **changes)
        outcome = schedule.review(self.settings, view, positions, current, now)
        self.saved = pack(schedule)
        return outcome


def test_an_incident_that_lasts_triggers_once_with_its_evidence():
    timeline = Timeline(after=3, cooldown="1h")
    assert timeline.at(0, alert(windows=2)) is None
    trigger = timeline.at(1, alert(windows=3))
    assert (trigger.incident, trigger.reason, trigger.topic) == ("a1", "unknown", "t")
    assert trigger.train_on == Stretch(LASTING.since, LASTING.time, {0: (27000, 27499)})
    assert trigger.features == LASTING.features
    assert timeline.at(50, LASTING) is None


def test_the_id_comes_from_the_incident_and_not_from_the_moment():
    assert Timeline().at(0, LASTING).id == Timeline().at(7, alert(windows=200)).id
    assert Timeline().at(0, LASTING).id != Timeline().at(0, alert(id="b", windows=100)).id


@pytest.mark.parametrize(
    ("domain", "diagnosis", "triggers"),
    [
        ("physical", "concept_drift", True),
        ("physical", "unknown", False),
        ("economic", "unknown", True),
        ("economic", "new_pattern", False),
        ("social", "new_pattern", True),
        ("fraud", "input_shift_performance_down", True),
        ("fraud", "input_shift_performance_intact", False),
        ("cyber", "new_pattern", True),
        ("cyber", "sensor_fault", False),
    ],
)
def test_each_domain_has_its_policy(domain, diagnosis, triggers):
    outcome = Timeline(domain).at(0, alert(windows=100, diagnosis=diagnosis))
    assert isinstance(outcome, Trigger) == triggers


def test_one_trigger_answers_all_the_incidents_of_one_change():
    timeline = Timeline(cooldown="1s")
    concept = alert(id="c", kind="concept", diagnosis="concept_drift", windows=100)
    assert timeline.at(0, LASTING, concept, alert(id="young")).incident == "c"
    assert timeline.at(1, LASTING, concept, alert(id="young", windows=100)) is None


def test_a_segments_trigger_does_not_answer_another_segment():
    timeline = Timeline(cooldown="1s")
    pumps = [alert(id=name, segment=name, windows=100) for name in "78"]
    assert [timeline.at(hour, *pumps).train_on.segment for hour in (0, 1)] == ["7", "8"]
    assert timeline.at(2, *pumps) is None


def test_the_cooldown_delays_the_next_trigger():
    timeline, later = Timeline(cooldown="6h"), alert(id="b", windows=100)
    timeline.at(0, LASTING)
    assert timeline.at(5, later) == "cooldown"
    assert timeline.at(6, later).incident == "b"


def test_nothing_triggers_while_the_feed_is_broken_and_its_records_are_left_out():
    timeline = Timeline()
    assert timeline.at(0, LASTING, FAULT) == "broken_feed"
    earlier = alert(id="e", kind="quality", status="resolved", offsets={0: (5, 9)})
    trigger = timeline.at(1, LASTING, incidents=(earlier, FAULT, LASTING))
    assert [stretch.offsets for stretch in trigger.leave_out] == [FAULT.offsets]


def test_a_new_field_is_no_fault():
    news = alert(id="q", kind="quality", features=(Change("coupon", "new_field", 0, 0, 1),))
    assert Timeline().at(0, LASTING, news).leave_out == ()


def test_a_fault_in_one_segment_holds_the_stream_but_not_another_segment():
    fault = alert(id="q", kind="quality", segment="7")
    assert Timeline().at(0, fault, LASTING) == "broken_feed"
    assert Timeline().at(0, fault, alert(segment="8", windows=100)).train_on.segment == "8"


def test_a_backlog_triggers_only_for_what_is_still_open():
    timeline = Timeline()
    assert timeline.at(0, LASTING, current=False) == "catching_up"
    assert timeline.at(1) is None


def test_an_old_model_is_retrained_on_what_it_has_not_seen():
    timeline = Timeline("cyber")
    assert timeline.at(1) is timeline.at(24) is None
    assert timeline.at(25, FAULT) == "broken_feed"
    assert timeline.at(25, mutes={"": MARCH.timestamp() + 26 * HOUR}) == "muted"
    first, second = timeline.at(26), timeline.at(50)
    assert (first.reason, first.summary) == ("max_age", "the model is older than 1d")
    assert (first.train_on.offsets, second.train_on.offsets) == (
        {0: (100, 2599)},
        {0: (2600, 4999)},
    )
    assert first.train_on.until == second.train_on.since
    assert first.id != second.id
    assert timeline.at(100, position=5000) is None  # no new records to learn from


def test_a_new_model_version_is_young():
    timeline = Timeline("cyber")
    new = (Performance("v2", {}, {}, {}, None),)
    timeline.at(0)
    assert timeline.at(20, performance=new) is timeline.at(43, performance=new) is None
    assert timeline.at(44, performance=new).performance.version == "v2"
