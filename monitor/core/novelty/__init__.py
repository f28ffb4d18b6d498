"""Which records are unlike the baseline, and why."""

from monitor.core.novelty.learner import Learner
from monitor.core.novelty.model import Model
from monitor.core.novelty.pattern import Pattern, describe

__all__ = ["Learner", "Model", "Pattern", "describe"]
