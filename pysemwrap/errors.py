"""Every error that the package raises, and helpers that word them alike."""

import difflib
from collections.abc import Collection, Iterable
from numbers import Integral


class PysemwrapError(Exception):
    """The root of all errors. The message names the cause and the remedy."""

    exit_code = 2


class ModelError(PysemwrapError):
    """The model or its constraints cannot be used."""


class DataError(PysemwrapError):
    """The data cannot be used."""


class OptionError(PysemwrapError):
    """An option has a value that cannot be used."""


class FileError(PysemwrapError):
    """A file cannot be read or written."""


class FitError(PysemwrapError):
    """A fit that the analysis needs has failed."""

    exit_code = 1


class EngineUnavailableError(PysemwrapError):
    """The engine asked for is not installed, or does not start."""

    exit_code = 3


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names as prose: 'a, b and c'."""
    words = [str(name) for name in names]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def nearest(name: object, valid: Iterable[object]) -> str:
    """A sentence that offers the valid name closest to a mistyped one."""
    by_folded = {str(option).casefold(): str(option) for option in valid}
    close = difflib.get_close_matches(str(name).casefold()[:200], by_folded, n=1, cutoff=0.4)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Valid here: {listing(map(repr, by_folded.values())) or 'nothing'}."


def choice(option: str, value: object, valid: Collection[str]) -> str:
    """The valid spelling of an option's value, whatever its letter case."""
    for candidate in valid:
        if isinstance(value, str) and candidate.casefold() == value.strip().casefold():
            return candidate
    raise OptionError(
        f"{option} cannot be {value!r}. Choose from: {', '.join(valid)}. "
        + nearest(value, valid).partition("Valid here")[0]
    )


def whole_number(option: str, value: object, least: int, most: int = 10**9) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise OptionError(
            f"{option} must be a whole number from {least} to {most:,}, not {value!r}."
        )
    return int(value)


def proportion(option: str, value: object) -> float:
    if not isinstance(value, float | int) or not 0 < value < 1:
        raise OptionError(f"{option} must be a number between 0 and 1, not {value!r}.")
    return float(value)


def as_tuple(value: object) -> tuple[object, ...]:
    """Let an option that takes several values also take one, or None."""
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
