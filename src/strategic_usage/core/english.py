"""Values, lists and counts as a sentence has them."""

from collections.abc import Iterable


def quoted(value: object) -> str:
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return repr(text if len(text) <= 40 else text[:39] + "…")


def listed(items: Iterable[str], most: int = 8) -> str:
    """As in 'a, b and c', or 'a, b and 5 more'."""
    shown = list(items)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, thing: str) -> str:
    """Fill in a phrase such as 'empty row{s}'."""
    return f"{count:,} {thing.format(s='' if count == 1 else 's')}"
