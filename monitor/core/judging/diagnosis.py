"""What an incident means for the model, which decides whether retraining would help."""

from collections.abc import Collection

from monitor.core.alerts import Diagnosis
from monitor.core.findings import Finding
from monitor.core.health import Health

SENSOR_FAULTS = ("stuck", "invalid")


def diagnose(lead: Finding, beside: Collection[Finding], model: Health) -> Diagnosis:
    """`beside` is all that was found in the same window."""
    if lead.kind == "quality":
        return "sensor_fault" if lead.cause in SENSOR_FAULTS else "broken_feed"
    if lead.kind == "novelty":
        return "new_pattern"
    if lead.kind == "concept":
        kinds = {f.kind for f in beside if f.segment is None and f.cause != "new_field"}
        if "quality" in kinds:
            return "broken_feed"
        return "input_shift_performance_down" if "drift" in kinds else "concept_drift"
    match model.verdict(lead.age):
        case "down":
            return "input_shift_performance_down"
        case "intact":
            return "input_shift_performance_intact"
    return "unknown"
