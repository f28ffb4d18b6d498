"""Model health: how well a stream's model does, and whether its errors have risen.

Predictions and labels are summed into a `Tally` for each window. Each version of the model keeps
its windows in a ledger, where late labels catch up with them. A gauge takes a window from there
once its labels are a fair sample, and judges it with the same tracker as any other channel.
"""

from monitor.core.health.health import Health
from monitor.core.health.ledger import Window
from monitor.core.health.outcomes import Outcomes, infer_task
from monitor.core.health.tally import Tally

__all__ = ["Health", "Outcomes", "Tally", "Window", "infer_task"]
