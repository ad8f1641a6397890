"""What advice finds. `Findings` is printed and stored as JSON, and pages are drawn from it.

Money is in the unit `Basis.money`. An interval, from `…_low` to `…_high`, is at 95%.
"""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from strategic_usage.learners.cross_validation import Skill

Verdict = Literal["better", "worse", "no clear difference"]


@dataclass(frozen=True)
class Point:
    """One policy's profit, as a back-test sees it or when we learn only from whom we approve.

    Attributes:
        memory: As `--memory` spells it.
        length: The same in `Basis.unit`, or None for everything.
        infer: The weight of a decline in training.
    """

    scenario: Literal["back-test", "alone"]
    memory: str
    length: float | None
    infer: float
    profit: float


@dataclass(frozen=True)
class Retention:
    """The advised policy, and those that it was chosen from. Without advice, `recommended` is None.

    Attributes:
        recommended: Its memory, as `--memory` spells it.
        infer: Its weight for declines.
        most_behind: How far ahead of it any other window and weight could be, at 95%.
        back_test: The memory that earns most in a back-test.
        declined: The share of applicants whom it declines.
        good_declined: The same of good applicants.
        records: How many it holds at the end.
    """

    recommended: str | None = None
    infer: float | None = None
    profit: float = 0.0
    profit_low: float = 0.0
    profit_high: float = 0.0
    most_behind: float | None = None
    back_test: str | None = None
    declined: float = 0.0
    good_declined: float = 0.0
    records: float = 0.0
    curves: list[Point] = field(default_factory=list)


@dataclass(frozen=True)
class Alternative:
    """Something else that the lender could do, priced against the advice.

    Attributes:
        question: Its name for programs.
        instead: Its name for people, to follow "Instead, if you".
        difference: Its profit less that of the advice.
        stress: The same if competitors' declines come to us, or None without competitors.
    """

    question: str
    instead: str
    memory: str
    infer: float
    verdict: Verdict
    difference: float
    difference_low: float
    difference_high: float
    stress: float | None
    good_declined: float
    records: float


@dataclass(frozen=True)
class Group:
    """How often the advice declines a group's good applicants.

    Attributes:
        ratio: Their share declined over that of everyone else in the same periods.
        differs: Whether it is clearly not 1, allowing for the number of groups.
    """

    group: str
    good_applicants: int
    good_declined: float
    ratio: float
    ratio_low: float
    ratio_high: float
    differs: bool


@dataclass(frozen=True)
class LaterDate:
    """A column of dates, and how long after the application nine in ten bad loans have theirs."""

    column: str
    wait: str


@dataclass(frozen=True)
class Basis:
    """What the advice rests on. Lengths of time are in words, but for `periods`, `first` and `delay`.

    Attributes:
        unit: What lengths are counted in: a unit of time, a period or an application.
        first: The period, from 0, after which the first model is fitted, as `--first` takes it.
        money: What a sum is for, such as "a year".
        stakes: A sentence on what a loan gains and costs, and in what unit.
        wait: The delay, or None if there is none.
        delay_assumed: Whether the analyst left it unsaid.
        later_date: The column whose dates suggest a longer delay than was given, or the one assumed.
        feedback: The share of measured periods whose model had learnt from loans that a model chose.
    """

    applications: int
    dated: bool
    date_column: str | None
    periods: int
    history: str
    measured: str
    unit: str
    period: str
    retrain_every: str
    first: int
    money: str
    stakes: str
    gain: float
    cost: float
    by_amount: bool
    break_even_stakes: bool
    delay: int
    wait: str | None
    delay_assumed: bool
    later_date: LaterDate | None
    feedback: float
    competitors: int
    table: str
    approval_rate: float | None
    C: float | None
    movable: list[str]


@dataclass(frozen=True)
class Findings:
    """All that advice found. What it did not come to is None or empty.

    Attributes:
        signal: Whether the columns predict the outcome.
        yardstick: How well they do.
        margin: The loss that counts as none, as a share of `profit`; `margin_money` is the sum.
        profit: That of the best back-test.
        unconverged: How many fits a solver gave up on.
    """

    signal: bool
    yardstick: Skill
    basis: Basis
    margin: float
    margin_money: float | None = None
    profit: float | None = None
    profit_low: float | None = None
    profit_high: float | None = None
    retention: Retention = field(default_factory=Retention)
    questions: list[Alternative] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    unconverged: int = 0


def stored_findings(advice: object) -> Findings:
    """The findings that `about["advice"]` holds."""
    return TypeAdapter(Findings).validate_python(advice)
