"""A feed that is mostly unreadable. This needs no baseline, so it is found in the warm-up too."""

from monitor.core.findings import Account, Finding, percent
from monitor.core.summarising.summary import Summary


def unreadable(summary: Summary) -> list[Finding]:
    refused = summary.refused
    share = sum(refused.values()) / summary.records
    if share <= 0.5 or summary.records < 10:
        return []
    why = max(refused, key=refused.__getitem__).replace("_", " ")
    account = Account(f"{percent(share)} of records are rejected, mostly as {why}")
    return [Finding("quality", "", "rejected", 2 * share, 1, lambda: account)]
