"""One printed number beside what we get."""

from dataclasses import dataclass

REPRODUCED = "reproduced"
DERIVED = "derived from printed values"
MISPRINT = "apparent misprint"
RAW = "needs the raw data"
UNEXPLAINED = "UNEXPLAINED"


@dataclass(frozen=True)
class Entry:
    where: str
    paper: str
    lavaan: str
    semopy: str
    status: str


def matches(printed, value, slack=0.0):
    """Whether `value` rounds to the printed text, or lies under a printed bound."""
    if isinstance(value, str):
        return printed == value
    if printed.startswith("<"):
        return value < float(printed[1:])
    return (
        abs(value - float(printed)) <= 0.5 * 10.0 ** -len(printed.partition(".")[2]) + slack + 1e-9
    )


def _shown(printed, value):
    if isinstance(value, str):
        return value
    decimals = len(printed.partition(".")[2])
    return f"{round(value, decimals + 1) + 0.0:.{decimals + (decimals > 0)}f}"


def check(where, printed, values, status=REPRODUCED, slack=0.0, comes_to=None):
    """`values` has one number per engine, or one for both.

    A known misprint states what it `comes_to`.
    """
    values = values if isinstance(values, list) else [values, values]
    if comes_to is not None:
        known = all(matches(comes_to, v) and not matches(printed, v) for v in values)
        status = MISPRINT if known else UNEXPLAINED
    elif not all(matches(printed, value, slack) for value in values):
        status = UNEXPLAINED
    return Entry(where, printed, *(_shown(comes_to or printed, value) for value in values), status)


def needs_data(where, printed):
    return Entry(where, printed, "", "", RAW)
