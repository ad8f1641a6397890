"""Users who do not all follow one rule."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from strategic_usage.core.answers import Choice
from strategic_usage.core.arrays import Floats, Indices
from strategic_usage.core.context import Context, Valuation
from strategic_usage.core.errors import InputError, check_choice, check_type
from strategic_usage.core.parts import Users, check_part
from strategic_usage.rules.users import BestResponse


class _Mixed(Users):
    """Every rule answers for everyone, and each user takes the answer of their own."""

    @property
    @abstractmethod
    def _rules(self) -> tuple[Users, ...]: ...

    @abstractmethod
    def _rule_of_each(self, context: Context) -> Indices: ...

    def __post_init__(self) -> None:
        for rule in self._rules:
            check_part(rule, Users)

    @property
    def valuation(self) -> Valuation | None:
        valuations = {rule.valuation for rule in self._rules}
        return valuations.pop() if len(valuations) == 1 else None

    @property
    def audits_are_loans(self) -> bool:
        return all(rule.audits_are_loans for rule in self._rules)

    def choose(self, scores: Floats, last: Choice | None, context: Context) -> Choice:
        # After a change of policy, a rule may be new, and must not be handed another's carry.
        earlier = dict(last.carry) if last and last.carry else {}
        keys = [f"{k} {type(rule).__qualname__}" for k, rule in enumerate(self._rules)]
        choices = [
            rule.choose(scores, earlier.get(key), context)
            for key, rule in zip(keys, self._rules, strict=True)
        ]
        usage = self._own([choice.usage for choice in choices], context)
        assert usage is not None
        possible = self._own([choice.possible for choice in choices], context)
        return Choice(usage, possible, tuple(zip(keys, choices, strict=True)))

    def welfare(self, scores: Floats, usage: Floats, context: Context) -> Floats | None:
        return self._own([rule.welfare(scores, usage, context) for rule in self._rules], context)

    def _own(self, answers: list[Any], context: Context) -> Floats | None:
        if any(answer is None for answer in answers):
            return None
        return np.array(answers, np.float64)[self._rule_of_each(context), np.arange(len(context.y))]


@dataclass(frozen=True)
class ByLabel(_Mixed):
    """Good users follow one rule, and bad users another."""

    good: Users = field(default_factory=BestResponse)
    bad: Users = field(default_factory=BestResponse)

    @property
    def _rules(self) -> tuple[Users, ...]:
        return self.good, self.bad

    def _rule_of_each(self, context: Context) -> Indices:
        return (context.y < 0).astype(np.int64)


@dataclass(frozen=True)
class ByGroup(_Mixed):
    """Each group that is named in `rules` follows its own rule, and the rest follow `others`."""

    rules: Mapping[str, Users]
    others: Users = field(default_factory=BestResponse)

    def __post_init__(self) -> None:
        check_type("The rules of groups", self.rules, Mapping)
        super().__post_init__()

    @property
    def _rules(self) -> tuple[Users, ...]:
        return *self.rules.values(), self.others

    def _rule_of_each(self, context: Context) -> Indices:
        if (groups := context.groups) is None:
            raise InputError("ByGroup needs a population with groups.")
        rule_of_group = np.full(len(groups.names), len(self.rules))
        for rule, name in enumerate(map(str, self.rules)):
            check_choice("group", name, groups.names)
            rule_of_group[groups.names.index(name)] = rule
        return rule_of_group[groups.codes]
