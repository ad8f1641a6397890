"""The words of the reproduction: where we differ from the paper, its figures and results, and our own."""

from functools import partial
from typing import NamedTuple


class Topic(NamedTuple):
    """One section of the reproduction.

    Attributes:
        statement: What is claimed.
        finding: What we find instead, if the section is about a difference from the paper.
        unlike: How the section's own set-up or values depart from the paper's, if they do.
    """

    part: str
    title: str
    statement: str
    finding: str = ""
    unlike: str = ""


_difference = partial(Topic, "Where we differ from the paper")
_figure = partial(Topic, "The paper's figures")
_result = partial(Topic, "The paper's results")
_ours = partial(Topic, "Our own results")

_RANDOM = "It is checked in every round of small random markets."
_BANKNOTE = (
    "Unlike the paper's text, which has γ = 1, this uses the γ of the authors' code: 0.25 for refits. The "
    "learner is an exact hard margin, where the paper has an SVM with C = 10¹⁰."
)

TOPICS = {
    "gamma-1": _difference(
        "§5.2: the kernel's γ",
        "The text gives γ = 1 for Figure 3, in which the market without memory oscillates.",
        'With γ = 1 the market without memory does not cycle; Figure 3 comes from the default gamma="scale".',
    ),
    "relapse": _difference(
        "§5.2: the published learner",
        "An SVM with C = 10¹⁰, refitted on the memory's weights, stands in for a hard margin.",
        "Played past the paper's 15 rounds, the published learner relapses, as decayed weights stop "
        "binding; an exact hard margin never does.",
    ),
    "four-timesteps": _difference(
        "§5.2: the time to converge",
        "With memory, Banknote reaches zero loss “after four timesteps”.",
        "Banknote reaches zero loss in round 5, not 4: the bad usage left in round 4 is too small to see in "
        "Figure 3.",
    ),
    "shut-out": _difference(
        "§6: good users at zero loss",
        "The setting “ensures that all true positives may receive positive utility at equilibrium”.",
        "Zero loss can shut a good user out for ever, as with users at 2, −1 (both good) and −4 under the "
        "model s = x.",
    ),
    "figure-1": _figure(
        "Figure 1: five points",
        "Without memory, two perpendicular boundaries swap for ever. With memory, both services find one "
        "that has zero loss. Triangles point to the side that is approved.",
    ),
    "figure-2": _figure(
        "Figure 2: loss and usage on the five points",
        "With p = 0, two bad users alternate between the services. With p = 0.5, loss is 0 from round 2. The "
        "fifth user is never seen.",
    ),
    "figure-3": _figure(
        "Figure 3: Banknote",
        "Of five services without memory, two oscillate from round 10. With memory, all reach zero loss.",
        unlike=f"{_BANKNOTE} Zero loss comes in round 5, where the paper says “after four timesteps”.",
    ),
    "figure-4": _figure(
        "Figure 4: the strength of memory",
        "On the five points, p = 0.1 and p = 1 give the same run.",
    ),
    "figure-5": _figure(
        "Figure 5: the number of services",
        "On Banknote, more services can take longer to converge.",
        unlike=_BANKNOTE,
    ),
    "figure-6": _figure(
        "Figure 6: the seed",
        "The first models decide how long Banknote takes, and where it ends.",
        unlike=f"{_BANKNOTE} The paper's text does not give its seeds, so 0 to 3 stand in.",
    ),
    "proposition-1": _result(
        "Proposition 1",
        "Without memory, some markets never converge.",
        unlike="Unlike the table in the paper's proof, which swaps users 3 and 4, this follows its §5.1.",
    ),
    "lemma-2": _result(
        "Lemma 2",
        f"With memory, a service has no loss on any user that it has seen before. {_RANDOM}",
    ),
    "proposition-3": _result(
        "Proposition 3", f"A zero-loss state stays so, however users break ties. {_RANDOM}"
    ),
    "lemma-4": _result(
        "Lemma 4",
        f"A round in which no service sees a user who is new to it is zero-loss. {_RANDOM}",
    ),
    "theorem-5": _result(
        "Theorem 5",
        "With memory, a market reaches zero loss for good: by the proof, within n·m rounds for n users and m "
        "services. Each dot is a random market. Examples 5 and 6 attain the bound.",
    ),
    "proposition-6": _result(
        "Proposition 6",
        "A zero-loss state can be lost unless services are sticky, that is, keep a model while it has no "
        "loss.",
        unlike="Unlike the paper, which prints θ¹ = (1, −0.5), this has (1, 0.5), to match its usage.",
    ),
    "lemma-7": _result(
        "Lemma 7",
        "A user whose top utility is u puts a usage of u^(1/(q−1)) on the best services, and none "
        f"elsewhere. {_RANDOM}",
    ),
    "corollary-8": _result("Corollary 8", f"Nobody uses a service that declines them. {_RANDOM}"),
    "proposition-9": _result(
        "Proposition 9",
        "With memory, zero loss is also reached when services retrain in turn, or users move in turn.",
    ),
    "example-5": _result("Example 5", "n good users can join one by one, and so take n rounds."),
    "example-6": _result("Example 6", "One bad user can try m services one by one, and so take m rounds."),
    "tighter-bound": _ours(
        "A tighter bound",
        "With memory, at most n₊ + m·n₋ rounds are not zero-loss, for n₊ good users, n₋ bad ones and m "
        "services. Theorem 5 allows m·(n₊ + n₋). A good user causes a loss once at most, and a bad one "
        "m times.",
    ),
    "planning": _ours(
        "Planning cannot beat memory",
        "With memory, a bad user gets in for at most m rounds, whatever plan they follow, alone or together. "
        "Using one service at a time reaches that, where a best response spends them all in one round.",
    ),
    "windows": _ours(
        "No finite window is enough",
        "For each k there is a market in which a service that remembers k rounds cycles for ever: k + 1 bad "
        "users get in by turns. A window of k + 1 reaches zero loss there, as does keeping the support.",
    ),
    "inferring": _ours(
        "Inferring declines can stand in for memory",
        "With no memory at all, services that label their declines with their own model, at a weight of 1, "
        "keep out about as many bad users as memory does. This is measured, not proved: on five logistic "
        "services, in the later half of 40 rounds, over four seeds.",
    ),
    "memory-rules": _ours(
        "Memory rules on Banknote",
        "On this data a window of three rounds reaches zero loss from each of 20 seeds, though none is safe "
        "on all data. Keeping only the support of the last fit always does, with far fewer records.",
    ),
}

SMALL_CORRECTIONS = [
    ("§3.1", "usage is u^(1/(1−q))", "u^(1/(q−1)), as in Lemma 7"),
    ("Example 2", "linear utility is the raw score", "the score capped at 1, as in the proofs and the code"),
    ("Example 3", "the 0-1 loss counts right answers", "it counts wrong ones"),
    ("Equation 4", "memory is 0 in round 0", "it is 0 before round 0"),
    ("Definition 1", "least norm is sticky", "not once a user is forgotten, or from another first model"),
    ("Proposition 1", "a table of usage", "users 3 and 4 swapped, as in §5.1"),
    ("Proposition 6", "θ¹ = (1, −0.5)", "(1, 0.5), which gives the printed usage"),
]
"""Where, what the paper has, and what we use."""
