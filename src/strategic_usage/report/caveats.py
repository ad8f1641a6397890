"""What the model assumes and leaves out, as far as it is true of the markets that a page shows."""

from strategic_usage.report.section import About

_FORMAT_1 = ("newcomers", "table")  # It stored no traits, and had no market in which users change.


def assumptions(about: About) -> list[str]:
    traits = set(about.get("traits", _FORMAT_1))
    replay = "replay" in traits
    sentences = {
        "In each round users choose among the services, which retrain on those they remember.": not replay,
        "The history is replayed period by period. Each user applies in their own period, and is scored "
        "before any service has learned from them.": replay,
        "Unless it is given a first model, a service approves everyone until it first retrains. A user's "
        "outcome is the one on record, whichever service approves them.": replay,
        "A service learns only from those who use it.": "wider view" not in traits,
        "A service learns only from those who use it, and from any pool, audit or view of everyone that the "
        "settings give it.": "wider view" in traits,
        "Users see every service's decision at no cost.": not replay,
        "Users' features and labels never change, so there is no drift and no disguise.": not (
            traits & {"replay", "gaming", "comeback", "own dynamics"}
        ),
        "The only drift is that of the history. Nobody alters their features to get in.": (
            replay and not traits & {"gaming", "own dynamics"}
        ),
        "Where users may alter their features, a service sees and remembers what was presented, with the "
        "true label. Every change starts from the true features, and leaves the label as it is.": "gaming"
        in traits,
        "Users also move by a rule of the author's own, whose assumptions are not listed here.": (
            "own dynamics" in traits
        ),
        "Bad users come back, and take new identities, by the chances in the settings, which the data does "
        "not measure.": "comeback" in traits,
        "A register shares identities and no features, so it teaches no model.": "register" in traits,
        "Newcomers respond to the models, but nobody learns from them. Returning users flatter a model that "
        "was trained on them, so decide on newcomers.": "newcomers" in traits,
        "The yardstick is the same model trained on everyone but the newcomers.": "newcomers" in traits,
        "A user gets in if any service approves or serves them, and is shut out if none does.": True,
        "The data stands for everyone who might apply. A file of approved customers lacks those who were "
        "declined.": "table" in traits,
        "Any intervals cover the simulation's own chance. They do not cover the luck of this sample, or the "
        "model being wrong.": len(about["seeds"]) > 1,
        "This is one seed. Another can start the services differently, and end differently.": (
            len(about["seeds"]) == 1
        ),
        "Prices, legal duties to keep or delete records, and the cost of audits and storage are not "
        "modelled.": True,
    }
    return [sentence for sentence, holds in sentences.items() if holds]
