"""From a plan and a draw to an ordinary market."""

from dataclasses import replace

from strategic_usage.advice.design import Design
from strategic_usage.advice.plans import BACK_TEST, RIVALS, TODAY, Draw, Plan
from strategic_usage.engine.market import Market, Service
from strategic_usage.learners.logistic import Logistic
from strategic_usage.rules.arrivals import Comeback
from strategic_usage.rules.gates import Register
from strategic_usage.rules.users import WholeLoans
from strategic_usage.settings import parts

AUDITED = 0.05


def market_for(design: Design, plan: Plan, draw: Draw) -> Market:
    template, competing = design.template, plan.scenario == RIVALS
    us, *rivals = (_service(design, j, plan, draw) for j in (design.lenders(plan.case) if competing else [0]))
    register, comeback = template.register, template.comeback or Comeback()
    assert isinstance(register, Register) and isinstance(comeback, Comeback)
    competitors = set(range(1, len(template.services)))
    unlisted = set() if register.members is None else competitors - set(register.members)
    pools, pooled = template.pools if competing else (), plan.policy in ("pool", "outside pool")

    # Like rivals who learn from the same rows have the same model, and are played as one lender.
    same_rows = pooled or (plan.case.table == "book" and not pools)
    if rivals and same_rows and not unlisted and _alike(rivals):
        rivals = [replace(rivals[0], size=len(rivals) * rivals[0].size)]
    everyone = range(1 + len(rivals))
    if pooled:
        pools = [everyone if plan.policy == "pool" else everyone[1:]]
    registered, members = plan.policy == "register", [j for j in everyone if j not in unlisted]
    return replace(
        template,
        population=design.history.table(draw.seed),
        services=[us, *rivals],
        choice=WholeLoans(design.our_share(plan.case) * sum(own.size for own in (us, *rivals)) / us.size),
        pools=pools,
        comeback=replace(comeback, chance=plan.comeback) if registered or plan.comeback else None,
        register=replace(register, members=members) if registered else None,
        gaming=template.gaming if plan.case.mimicry else None,
        stakes=draw.shifted(template.stakes),
    )


def _service(design: Design, j: int, plan: Plan, draw: Draw) -> Service:
    service, left = design.template.services[j], design.left[j]
    memory = plan.memory if j == 0 else plan.rivals[draw.number] if left.memory else TODAY
    delay = service.delay + plan.case.delay - design.case.delay
    return replace(
        service,
        learner=Logistic(draw.C) if left.C else service.learner,
        memory=service.memory if memory == TODAY else parts.memory(memory),
        delay=delay,
        schedule=replace(service.schedule, first=delay + design.warm_up) if left.first else service.schedule,
        stakes=service.stakes and draw.shifted(service.stakes),
        sees_everyone=service.sees_everyone or plan.scenario == BACK_TEST,
        audit=AUDITED if plan.policy == "audit" and j == 0 else service.audit,
    )


def _alike(services: list[Service]) -> bool:
    return all(replace(other, name=services[0].name) == services[0] for other in services[1:])
