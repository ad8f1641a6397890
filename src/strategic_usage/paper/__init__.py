"""The paper's experiments as ordinary markets, and the check of its results and of ours."""

from strategic_usage.paper import markets
from strategic_usage.paper.markets import read_banknote
from strategic_usage.paper.reproduction import EXPERIMENTS, Reproduction, reproduce

__all__ = ["EXPERIMENTS", "Reproduction", "markets", "read_banknote", "reproduce"]
