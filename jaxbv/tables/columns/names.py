"""What a column's name says of its values."""

import re

ID = re.compile(r"(?i:(.*[ _.-])?(id|uuid|guid))|.*[a-z](Id|ID)")
POSTCODE = re.compile(r"(?i:(.*[ _.-])?(zip|plz|postleitzahl|(zip|post|postal)[ _.-]?code)s?\d?)|.*[a-z]Zip(Code)?")
COUNTER = re.compile(
    r"unnamed:? ?\d+|index|idx|#|row|serial|(row|obs|case|record|serial|s)[ _.]*(no|nr|num|number|names?)\.?"
    r"|.*[ _](no|nr|number)\.?",
    re.IGNORECASE,
)
# These may name a measurement too, so the values must count the rows.
POSSIBLE_COUNTER = re.compile(
    r"(no|nr|num|number|name|s|obs|observation|case|record|subject|sample|person|patient|participant|respondent)\.?",
    re.IGNORECASE,
)
DATE = re.compile(r"(^|[ _.-])(date|datetime|timestamp)($|[ _.-])", re.IGNORECASE)
TIME = re.compile(
    r"\b([txn]\d?|time|second|minute|hour|day|week|month|quarter|year|age|step|period|epoch)s?\b", re.IGNORECASE
)


def is_of_codes(name: str) -> bool:
    """Whether its digits are labels, whatever else they look like."""
    return any(pattern.fullmatch(name) for pattern in (ID, POSTCODE, COUNTER))
