"""What a column's name suggests of its cells."""

import re

from strategic_usage.data.files.table import Column

_IDENTIFIER = re.compile(
    r"(^|[\W_])(id|uuid|guid)($|[\W_])|[\W_](no|nr|num|number|key|ref)\.?$"
    r"|^(index|idx|key|no\.?|nr|#|row|rownames|unnamed: \d+|__index_level_\d+__)$"
    r"|(nummer|numero|número)$|^(account|acct|iban|phone|telephone|mobile|ssn|e-?mail)$"
    r"|^(account|application|case|client|customer|loan|member|order|passenger|row|transaction|user)"
    r"(id|number)$"
)
_QUANTITY = re.compile(r"(^|[\W_])(age|days|months|years|amount|amt|count|cnt|score)($|[\W_])")
_CODE = re.compile(
    r"(^|[\W_])((zip|post|postal)?code|cd|(zip|sic|naics|nace)\d?|plz|mcc|id)$"
    r"|^(branch|county|dealer|district|industry|occupation|product|province|purpose|region|sector|state)$"
)


def names_an_identifier(column: Column) -> bool:
    """Not so `days_since_id_change` or `id_score`."""
    return _matches(_IDENTIFIER, column) and (names_a_code(column) or not _matches(_QUANTITY, column))


def names_a_code(column: Column) -> bool:
    return _matches(_CODE, column)


def _matches(pattern: re.Pattern[str], column: Column) -> bool:
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().strip() for name in column.heading)
    return any(map(pattern.search, spaced))
