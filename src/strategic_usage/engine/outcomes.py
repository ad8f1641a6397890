"""How a run ends. Outcomes that differ only in `proved` or `collapsed` are equal."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar

from strategic_usage.core.english import counted


@dataclass(frozen=True, repr=False)
class Outcome:
    """How a run ends.

    Attributes:
        kind: "zero_loss", "fixed_point", "cycle" or "unsettled".
        proved: Whether the pattern holds for ever, and not just to the last round played.
        collapsed: Whether the market ends up serving no good user, which can count as zero loss.
    """

    kind: ClassVar[str]
    proved: bool = field(default=True, compare=False, kw_only=True)
    collapsed: bool = field(default=False, compare=False, kw_only=True)

    def __repr__(self) -> str:
        values = {
            known.name: getattr(self, known.name)
            for known in sorted(fields(self), key=lambda f: bool(f.kw_only))
        }
        shown = [
            f"{name}={value}" for name, value in values.items() if value != getattr(type(self), name, None)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"

    def to_dict(self) -> dict[str, Any]:
        """As in JSON, where `collapsed` stands only if it is true."""
        return {"kind": self.kind} | {k: v for k, v in asdict(self).items() if v or k != "collapsed"}

    def _sentence(self, claim: str) -> str:
        return (
            f"{claim}." if self.proved else f"{claim} to the last round played; that it lasts is not proved."
        )


@dataclass(frozen=True, repr=False)
class ZeroLoss(Outcome):
    """Zero-loss from `round` on."""

    kind: ClassVar[str] = "zero_loss"
    round: int

    def __str__(self) -> str:
        if self.collapsed:
            return self._sentence(f"The market has collapsed: it serves nobody from round {self.round} on")
        return self._sentence(
            f"The market has zero loss, and approves no bad user, from round {self.round} on"
        )


@dataclass(frozen=True, repr=False)
class FixedPoint(Outcome):
    """The state stopped changing in `round`, and is not zero-loss."""

    kind: ClassVar[str] = "fixed_point"
    round: int

    def __str__(self) -> str:
        return self._sentence(f"The market is at a fixed point, with some loss, from round {self.round} on")


@dataclass(frozen=True, repr=False)
class Cycle(Outcome):
    """The state repeats from `round`; scores and usage have the least period `period`."""

    kind: ClassVar[str] = "cycle"
    round: int
    period: int

    def __str__(self) -> str:
        return self._sentence(f"The market is in a cycle of {self.period} rounds from round {self.round} on")


@dataclass(frozen=True, repr=False)
class Unsettled(Outcome):
    """No pattern within `rounds` rounds."""

    kind: ClassVar[str] = "unsettled"
    rounds: int
    proved: bool = field(default=False, compare=False, kw_only=True)

    def __str__(self) -> str:
        return f"The market is still unsettled after {counted(self.rounds, 'round{s}')}."
