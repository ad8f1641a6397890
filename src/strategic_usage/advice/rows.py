"""The words in the rows of the memo's tables. The report prints them as they are stored."""

from strategic_usage.advice.clock import Clock
from strategic_usage.advice.evidence import AS_GOOD, CANNOT_TELL, CLEARLY_WORSE
from strategic_usage.advice.findings import Facts
from strategic_usage.advice.plans import EVERYTHING, TODAY, window_of
from strategic_usage.advice.questions import DEPENDS, NO, SLIGHT, YES
from strategic_usage.core.english import counted, listed, quoted

_FLAGS = {"delay": "--delay", "competitors": "--competitors", "table": "--table", "mimicry": "--movable"}


def in_words(advice: Facts, clock: Clock) -> Facts:
    variations = [row | _variation(row, advice, clock) for row in advice["variations"]]
    advice = advice | {"variations": variations}
    return advice | {"questions": [row | _question(row, advice, clock) for row in advice["questions"]]}


def _length(memory: str, clock: Clock) -> str:
    window = window_of(memory)
    return clock.words(window) if window else "what we keep today" if memory == TODAY else EVERYTHING


def _variation(row: Facts, advice: Facts, clock: Clock) -> Facts:
    fakes = listed(map(quoted, advice["basis"]["movable"])) or "every column"
    condition = {
        "delay": f"outcomes take {clock.words(row['delay'])}",
        "competitors": f"we have {counted(row['competitors'], 'competitor{s}')}",
        "table": "the table is the whole market",
        "mimicry": f"bad applicants fake {fakes}",
    }[row["assumption"]]
    flag = _FLAGS[row["assumption"]]
    if row["assumption"] == "delay" and clock.unit == "application":
        condition, flag = f"the latest {clock.words(row['delay'])} have no outcome yet", "--span and --delay"
    window = window_of(row["recommended"])
    keep = clock.words(window + row["delay"]) if window else EVERYTHING
    return {"condition": condition, "length": _length(row["recommended"], clock), "keep": keep, "flag": flag}


def _question(row: Facts, advice: Facts, clock: Clock) -> Facts:
    retention, length = advice["retention"], _length(row["memory"], clock)
    shorter = "" if row["memory"] == retention["recommended"] else f", and train on {length}"
    asked = {
        "memory": f"Train on {length}, not {_length(row['instead_of'], clock)}?",
        "back-test": f"Follow the back-test, and train on {length}?",
        "support": "Keep only the records that shape the model (SupportOnly)?",
        "pool": f"Join a data pool{shorter}?",
        "audit": f"Approve {advice['basis']['audited']:.0%} of declines at random{shorter}?",
        "register": "Join a fraud register?",
    }[row["question"]]
    answer, sure = row["verdict"], "no" if row["verdict"] == CANNOT_TELL else "yes"
    if row["question"] in ("memory", "back-test") and row["memory"] == retention["recommended"]:
        answer, sure = YES, _how_sure(advice)
    elif row["question"] in ("memory", "back-test"):
        verdict = next(own["verdict"] for own in retention["memories"] if own["memory"] == row["memory"])
        if verdict == CLEARLY_WORSE or row["verdict"] == NO:
            answer, sure = NO, "yes" if verdict == CLEARLY_WORSE else "fairly"
        else:
            answer, sure = (SLIGHT, "yes") if verdict == AS_GOOD else (CANNOT_TELL, "no")
    elif row["question"] == "pool" and answer == DEPENDS:
        answer, sure = YES, "if it brings records of new customers"
    elif row["question"] == "register" and "range" in row:
        if row["break_even"] is None:
            sure = f"if under {row['comeback']:.0%} of bad applicants come back" if sure == "yes" else sure
        elif round(row["break_even"], 2) > 0:
            sure = f"breaks even if {row['break_even']:.0%} of bad applicants come back"
        elif answer == DEPENDS:
            sure = f"pays if {row['comeback']:.0%} of bad applicants come back"
    return {"asked": asked, "answer": answer, "sure": sure}


def _how_sure(advice: Facts) -> str:
    retention = advice["retention"]
    if not retention["shown"] and len(retention["contenders"]) > 1:
        return "no: a best estimate"
    costly = [row["condition"] for row in advice["variations"] if row["verdict"] == CLEARLY_WORSE]
    return f"unless {' or '.join(costly)}" if costly else "yes"
