"""How people spell words, numbers and dates. Each parser gives null for what it cannot read."""

from datetime import date

import numpy as np
import polars as pl

MISSING = ("", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "#n/a", "\\n")
NO_VALUE = (
    *MISSING,
    *("-", "--", "–", "—", ".", "none", "missing"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"),
    *("#field!", "#blocked!", "#connect!", "#busy!", "#unknown!", "#getting_data"),
    *("0000-00-00", "00.00.0000", "00/00/0000"),
)
"""What else stands for a missing number or date. Among words, these are categories."""

CURRENCY = r"(?:us|r|a|c|nt|hk)?\p{Sc}|usd|eur|gbp|chf|jpy|cad|aud|inr|kr\.?|zł"

TIME_UNIT = r" ?(day|week|month|mth|mo|year|yr)s?$"

_LONGEST_TERM = 40  # Years from the first to the last of a column of due dates.
_CLEAR_BREAK = 5

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_OTHER_MONTHS = {  # In German, French, Spanish, Italian, Dutch and Portuguese.
    "jan": "jän|januar|januari|janv|janvier|janeiro|ene|enero|gen|gennaio",
    "feb": "februar|februari|févr?|février|febrero|febbraio|fev|fevereiro",
    "mar": "mär|märz|mrz|mars|marzo|março|mrt|maart",
    "apr": "avr|avril|abr|abril|aprile",
    "may": "mai|maio|mayo|mag|maggio|mei",
    "jun": "juni|juin|junio|junho|giu|giugno",
    "jul": "juli|juil|juillet|julio|julho|lug|luglio",
    "aug": "augustus|août|ago|agosto",
    "sep": "septembre|septiembre|set|settembre|setembro",
    "oct": "okt|oktober|octobre|octubre|ott|ottobre|out|outubro",
    "nov": "novembre|noviembre|novembro",
    "dec": "dez|dezember|dezembro|déc|décembre|dic|diciembre|dicembre",
}
_TIME = (
    r"[t :](?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:[+-]\d\d:?(?:\d\d)?)?$"
)


def tidy(cells: pl.Series) -> pl.Series:
    """Text without what differs between two typings of one value: case, padding, forms of accents."""
    text = pl.first().cast(pl.String).str.normalize("NFKC").str.to_lowercase()
    return _apply(cells, text.str.replace_all(r"[\s\p{Cc}\u200b\ufeff]+", " ").str.strip_chars())


def with_point(text: pl.Series) -> pl.Series:
    """Numbers as a frame may hold them, 1.0 or 1·5, as they are typed: 1 and 1.5."""
    return text.str.replace(r"^(-?\d+)·(\d)", "$1.$2").str.replace(r"^(-?\d+)\.0$", "$1")


def canonical(text: pl.Series) -> pl.Series:
    """Tidy text with one spelling for each plain number, so that 1, 1.0, +1 and 1,00 are equal."""
    plain = with_point(text).str.replace(r"^(-?\d+),(\d\d?)$", "$1.$2").cast(pl.Float64, strict=False)
    return plain.cast(pl.String).str.strip_suffix(".0").str.to_lowercase().fill_null(text)


def numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Tidy text as numbers, with any currency, percent or thousands marks.

    A raised point, as in 1·125, is a decimal mark in either convention. Number cells among text have one.
    """
    point, thousands = ("[.·]", ",") if decimal == "." else ("[,·]", r"\.")
    bare = (
        pl.first()
        .str.replace(rf"^([-+−(]?) ?(?:{CURRENCY}) ?| ?(?:{CURRENCY}|%)(\)?)$", "${1}${2}")
        .str.replace(r"^\((.+)\)$|^[−–](.+)$|^(.+)-$", "-${1}${2}${3}")
    )
    whole = (
        rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:{thousands}\d\d)+{thousands}\d{{3}})"
    )
    spelled = rf"^[-+]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+)?|inf|infinity)$"
    plain = pl.first().str.replace_all(f"[{thousands} '’]", "").str.replace("[,·]", ".")
    value = pl.when(pl.first().str.contains(spelled)).then(plain.cast(pl.Float64, strict=False))
    values = _apply(_apply(text, bare), value)
    return values.zip_with(~text.str.contains("%", literal=True), values / 100)


def without_unit(text: pl.Series) -> pl.Series:
    """Tidy text such as 36 months as 36, if every cell is a gap or a number of the same unit."""
    cells = text.filter(~text.is_in(NO_VALUE))
    if not cells.head(1).str.contains(TIME_UNIT).any():
        return text
    units = cells.str.extract(rf"^[\d.,]+{TIME_UNIT}")
    return text if units.has_nulls() or units.n_unique() > 1 else text.str.replace(TIME_UNIT, "")


def days(text: pl.Series, order: str) -> pl.Series:
    """Tidy text as days since 1970 began. A time is the local one, whatever its zone."""
    text = _with_colons(text)
    day = pl.first().str.replace(_TIME, "")
    for quarter in range(4):
        name = f"q{quarter + 1}"
        day = day.str.replace(
            rf"^(\d{{4}})[- /]?{name}$|^{name}[- /]?(\d{{4}})$", f"${{1}}${{2}} {3 * quarter + 1} 1"
        )
    for month, names in _OTHER_MONTHS.items():
        day = day.str.replace(rf"\b(?:de )?(?:{names})\b(?: de\b)?", month)
    day = (
        day.str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1 $2 $3")
        .str.replace(r"^((?:19|20)\d\d)(\d\d)$", "$1 $2 1")
        .str.replace(r"^((?:19|20)\d\d)$", "$1 1 1")
        .str.replace(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "")
        .str.replace(rf"{_MONTH}(?:r?uary|t?ember|ober|ust|ch|il|e|y|t)?", " $1 ")
        .str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1")
        .str.replace_all(r"[-/., ]+", " ")
        .str.strip_chars()
        # A month stands for its first day.
        .str.replace(rf"^((?:19|20)\d\d) (\d\d|{_MONTH})$", "$1 $2 1")
        .str.replace(rf"^{_MONTH} (\d{{4}}|\d\d)$", "1 $1 $2")
        .str.replace(r"^(\d\d?) ((?:19|20)\d\d)$", "$2 $1 1")
    )
    day_and_month = "%d %m" if order == "day-first" else "%m %d"
    formats = {
        r"\d{4} \d\d? \d\d?": "%Y %m %d",
        r"\d\d? \d\d? \d{4}": f"{day_and_month} %Y",
        r"\d\d? \d\d? \d\d": f"{day_and_month} %y",
        rf"\d\d? {_MONTH} \d{{4}}": "%d %b %Y",
        rf"\d\d? {_MONTH} \d\d": "%d %b %y",
        rf"{_MONTH} \d\d? \d{{4}}": "%b %d %Y",
        rf"{_MONTH} \d\d? \d\d": "%b %d %y",
        rf"\d{{4}} {_MONTH} \d\d?": "%Y %b %d",
    }
    readings = [
        pl.when(pl.first().str.contains(f"^{shape}$")).then(pl.first().str.to_date(form, strict=False))
        for shape, form in formats.items()
    ]
    return _apply(_apply(text, day), pl.coalesce(readings).cast(pl.Float64)) + _part_of_day(text)


def has_short_year(text: pl.Series) -> pl.Series:
    """Which dates leave their century out."""
    return ~_with_colons(text).str.replace(_TIME, "").str.contains(r"\d{4}")


def _with_colons(text: pl.Series) -> pl.Series:
    """Put colons into a time that is written as Oracle does, 01.30.00.000000 PM."""
    return text.str.replace(r" (\d\d?)\.(\d\d)\.(\d\d(?:\.\d+)? ?[ap]m)$", " $1:$2:$3")


def _part_of_day(text: pl.Series) -> pl.Series:
    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    by_halves = part("hour") % 12 + 12 * (pl.col("half") == "pm")
    hours = by_halves.fill_null(part("hour")) + part("minute") / 60 + part("second") / 3600
    return text.str.extract_groups(_TIME).struct.unnest().select(hours / 24).to_series()


def _apply(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    return cells.to_frame().select(expression).to_series()


def last_year(days: pl.Series) -> int:
    """The end of the hundred years in which a column's two-digit years are taken to lie.

    The years stay together, so the hundred begin and end in the middle of their longest break. They are
    in the past, unless they run on from it for no longer than a loan does.
    """
    this_year = date.today().year
    years = np.unique(_dates(days).drop_nulls().dt.year().to_numpy() % 100)
    if not len(years):
        return this_year
    breaks = np.diff(years, append=years[0] + 100)
    longest = int(breaks.max())
    if longest < _CLEAR_BREAK:
        return this_year
    latest = this_year - (this_year - int(years[breaks.argmax()])) % 100
    span = 100 - longest
    if span <= _LONGEST_TERM and latest + 100 - span <= this_year:
        latest += 100
    return latest + longest // 2


def ending_in(year: int, days: pl.Series) -> pl.Series:
    """Days since 1970, moved by whole centuries into the hundred years that end with `year`."""
    dates = _dates(days)
    shifts = ((year - dates.dt.year()) // 100 * 100).cast(pl.String) + "y"
    return dates.dt.offset_by(shifts).cast(pl.Float64) + days % 1


def _dates(days: pl.Series) -> pl.Series:
    return days.floor().cast(pl.Int32).cast(pl.Date)
