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
_CODE = re.compile(r"(^|[\W_])((zip|post|postal)?code|zip\d?|plz|mcc|sic|naics|id)$")


def names_an_identifier(column: Column) -> bool:
    return _matches(_IDENTIFIER, column)


def names_a_code(column: Column) -> bool:
    return _matches(_CODE, column)


def _matches(pattern: re.Pattern[str], column: Column) -> bool:
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().strip() for name in column.heading)
    return any(map(pattern.search, spaced))
