"""The advice in a lender's words: the memo, and the facts that it rests on."""

import math
from collections.abc import Iterator
from dataclasses import replace

from strategic_usage.advice.book import Book
from strategic_usage.advice.inquiry import FEWEST_DECLINED, WINDOWS_AND_WEIGHTS
from strategic_usage.advice.replays import EVERYTHING, Policy, can_infer
from strategic_usage.core.english import listed, quoted
from strategic_usage.report.advice_findings import Basis, Findings, LaterDate
from strategic_usage.report.advice_tables import money, money_with_interval
from strategic_usage.settings.build import stakes_sentence

_MOST_NAMED = 20


def memo(found: Findings, book: Book) -> list[str]:
    """The memo's paragraphs. What must be known before acting on the advice comes before it."""
    if not found.retention.recommended:
        return [_no_advice(found)]
    parts = _first_of_all, _window, _declines, _worth, _other_choices, _who_pays, _assumptions
    return [paragraph for part in parts if (paragraph := " ".join(part(found, book)))]


def _no_advice(found: Findings) -> str:
    auc, chance = found.yardstick.auc, found.yardstick.chance
    if found.signal:
        return (
            f"No advice: the columns do predict the outcome (AUC {auc:.2f}), but at these stakes no policy "
            "earns anything, so there is no clear profit. Check --gain and --cost."
        )
    return (
        f"No advice: any signal in the columns is too weak to be sure of (AUC {auc:.2f}, where we need "
        f"{chance:.2f} with this many customers). Keep your present cut-off."
    )


def _first_of_all(found: Findings, book: Book) -> Iterator[str]:
    basis = found.basis
    short = "This history is too short to tell what happens once a model chooses its own training set:"
    if not basis.feedback:
        yield f"{short} no model that we measured had learnt from loans that a model chose."
        yield "So all weights for declines tie, and what follows is only a back-test."
    elif basis.feedback < 0.5:
        yield f"{short} most models that we measured had learnt from no loan that a model chose."
        yield "So what follows is little more than a back-test."
    if found.retention.declined < FEWEST_DECLINED:
        yield "At these stakes the model declines almost nobody, so the history cannot tell what declines do."
    if (verdict := found.questions[0].verdict) != "worse":
        beats = "earns clearly less than" if verdict == "better" else "does not clearly beat"
        yield f"Your present cut-off may be all that you need: a retrained model {beats} approving everyone"
        yield "in this table. If you do retrain, do it as follows."


def _window(found: Findings, book: Book) -> Iterator[str]:
    basis, window = found.basis, Policy(str(found.retention.recommended)).window
    by_date = f", going by the dates in {quoted(basis.date_column)}" if basis.date_column else ""
    if window is None:
        yield f"Keep everything, and train on all of it{by_date}."
    elif basis.unit == "application":
        yield f"Train on the outcomes of the last {book.clock.words(window)}."
    else:
        yield f"Train on the last {book.clock.words(window).removeprefix('1 ')} of outcomes{by_date}."
    keep = f", so keep applications for {book.clock.words(window + basis.delay)}" if window else ""
    if basis.delay_assumed:
        source = f", as the dates in {quoted(basis.later_date.column)} suggest" if basis.later_date else ""
        if basis.unit == "application":
            yield f"We assume that the latest {basis.wait} have no outcome yet; give --span and --delay."
        else:
            yield f"We assume that outcomes take {basis.wait} to arrive{source}{keep}; give your own --delay."
    elif basis.wait and window and basis.unit == "application":
        yield f"The latest {basis.wait} have no outcome yet, so keep those too."
    elif basis.wait and window:
        yield f"They take {basis.wait} to arrive{keep}."


def _declines(found: Findings, book: Book) -> Iterator[str]:
    if infer := found.retention.infer:
        weight = "one loan" if infer == 1 else f"{infer:g} of a loan"
        yield "Also train on those that passed your present cut-off but that the new model declines:"
        yield f"count each as {weight}, split into good and bad by the score that it got."
        yield "Leave out those that your present cut-off declines; we could not test them."
    else:
        yield "Train only on loans that you made, and leave out the applications that you declined."
        yield "Keep your present cut-off in force; we could not test those that it declines."


def _worth(found: Findings, book: Book) -> Iterator[str]:
    ours, basis = found.retention, found.basis
    profit = money_with_interval(ours.profit, ours.profit_low, ours.profit_high, basis.money)
    yield f"Refitted every {basis.retrain_every.removeprefix('1 ')}, that earns about {profit},"
    yield f"and declines {ours.good_declined:.0%} of good applicants."
    other = "other window or weight" if basis.feedback and can_infer(book.us) else "other window"
    if (bound := money(ours.most_behind or 0)) == "0":
        yield f"No {other} earned more."
    else:
        yield f"At 95%, no {other} can be more than {bound} ahead of it."


def _other_choices(found: Findings, book: Book) -> Iterator[str]:
    """What the table of alternatives shows to be plainer and as good, or better."""
    infer, (_, *rows) = found.retention.infer, found.questions  # The memo opens with the cut-off.
    plain = [row for row in rows if row.question in WINDOWS_AND_WEIGHTS and not row.infer]
    if any(row.verdict == "no clear difference" and (infer or row.memory == EVERYTHING) for row in plain):
        plainer = "doing without declines" if infer else "keeping everything"
        yield f"It is a close call: {plainer} is not clearly worse."
    if better := [row.instead for row in rows if row.verdict == "better"]:
        yield f"You would earn clearly more if you were to {' or '.join(better)}."
    if book.stated & {"memory", "infer"} and "today" not in [row.question for row in rows]:
        yield "The advice is how you retrain today."


def _who_pays(found: Findings, book: Book) -> Iterator[str]:
    differing = [
        f"{row.ratio:.2f} {'' if place else 'times as often '}in {quoted(row.group)}"
        for place, row in enumerate(found.groups)
        if row.differs
    ]
    if differing:
        yield f"Beside everyone else, good applicants are declined {listed(differing, _MOST_NAMED)}."


def _stated(book: Book) -> Iterator[str]:
    """What the analyst has said that moves every figure."""
    us, ours = book.us, book.settings.of_service(0)
    if us.size < book.table_size:
        yield f"you get {100 * us.size / book.table_size:.3g}% of the table's applicants"
    if ours.model != "logistic":
        model = ours.model if isinstance(ours.model, str) else type(us.learner).__name__
        yield f"your model is {quoted(model)}"
    if us.approval_rate:
        yield f"you approve the best {us.approval_rate * 100:g}%"
    if us.audit:
        yield f"you approve {us.audit * 100:g}% of declines at random"
    if 0 in book.register_members:
        yield "you are on a fraud register"
    if ours.comeback:
        yield f"{ours.comeback * 100:g}% of bad applicants come back"
    if book.market.gaming:
        columns = listed(quoted(str(name)) for name in ours.movable or ())
        yield f"bad applicants fake {columns or 'every column'}"


def _assumptions(found: Findings, book: Book) -> Iterator[str]:
    basis = found.basis
    if stated := listed(_stated(book)):
        yield f"All figures assume that {stated}."
    yield basis.stakes
    if basis.break_even_stakes:
        yield "Give your own with --gain and --cost."
    if (later := basis.later_date) and not basis.delay_assumed:
        assumed = f"take only {basis.wait}" if basis.wait else "are known at once"
        yield f"We were told that outcomes {assumed}, but the dates in {quoted(later.column)} come up to"
        yield f"{later.wait} after a bad loan was made: check --delay."
    if not basis.dated:
        yield "No date of application was used (--date names one), so this assumes no drift:"
        yield "old outcomes stay as useful as new ones."
    if basis.unit == "application":
        yield "For lengths in months, and for --months-per-round, say how many it covers with --span."
        if basis.delay and not basis.delay_assumed:
            yield f"We took each unit of --delay as {basis.period}."
    if found.unconverged:
        yield "Some models could not be fitted exactly, so treat close calls with care."


def basis_of(book: Book) -> Basis:
    """The history, the stakes and the assumptions, as plain facts."""
    people, us, words = book.population, book.us, book.clock.words
    waits, assumed = people.origin.later_dates if book.dated else {}, "delay" not in book.stated
    latest = max(waits, key=waits.__getitem__, default=None)
    # A date is only known to its period, so one period more contradicts nothing.
    later = latest and waits[latest] > (0 if assumed else us.delay + 1)
    stakes, ours = us.stakes or book.market.stakes, book.settings.of_service(0)
    given = ours.gain is not None or people.gain is not None, ours.cost is not None or people.cost is not None
    currency = "the currency of the stakes" if any(given) else "units of one good loan's gain"
    currency = currency if people.amount is None else "the currency of the amounts"

    def since(period: int) -> str:
        """From a period to the end: by name, if the table has names for its periods."""
        if book.dated and people.origin.date_column:
            return people.origin.span_name(range(period, book.periods))
        return ("the last " if period else "") + words(book.periods - period)

    return Basis(
        applications=len(people),
        dated=book.dated,
        date_column=people.origin.date_column if book.dated else None,
        periods=book.periods,
        history=since(0),
        measured=since(book.blocks[0]),
        unit=book.clock.unit,
        period=words(1),
        retrain_every=words(us.schedule.every),
        first=us.schedule.first,
        money=book.money[0],
        stakes=f"Money is in {currency}. {stakes_sentence(replace(book.market, stakes=stakes), ours)}",
        gain=stakes.typical(people).gain,
        cost=stakes.typical(people).cost,
        by_amount=people.amount is not None,
        break_even_stakes=not all(given),
        delay=us.delay,
        wait=words(us.delay) if us.delay else None,
        delay_assumed=assumed,
        later_date=LaterDate(latest, words(math.ceil(waits[latest]))) if latest and later else None,
        feedback=float((book.feedback > 0).mean()),
        competitors=len(book.market.services) - 1,
        table=book.covers,
        approval_rate=us.approval_rate,
        C=getattr(us.learner, "C", None),
        movable=[str(column) for column in book.settings.movable or ()],
    )
