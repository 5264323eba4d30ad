"""Numbers as APA style prints them, and as JSON can hold them."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd


def _absent(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def number(value: Any, decimals: int = 2) -> str:
    if isinstance(value, list | tuple):
        return (
            "" if any(map(_absent, value)) else f"[{', '.join(number(v, decimals) for v in value)}]"
        )
    if _absent(value):
        return ""
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def estimate(value: Any) -> str:
    """Three decimals, or three significant digits where items have very small units."""
    if isinstance(value, list | tuple):
        return "" if any(map(_absent, value)) else f"[{', '.join(map(estimate, value))}]"
    return f"{value:.2e}" if not _absent(value) and 1e-12 < abs(value) < 5e-5 else number(value, 3)


def index(value: Any) -> str:
    """No leading zero, for quantities that cannot pass 1."""
    return " ".join(
        word.replace("0.", ".", 1) if word.lstrip("[-").startswith("0.") else word
        for word in number(value, 3).split()
    )


def change(value: Any) -> str:
    return ("+" if not _absent(value) and round(value, 3) > 0 else "") + index(value)


def p_text(value: Any) -> str:
    return "<.001" if not _absent(value) and value < 0.001 else index(value)


def p_phrase(value: float) -> str:
    return "p < .001" if value < 0.001 else f"p = {index(value)}"


def true_minus(prose: str) -> str:
    """A hyphen is lost beside a drawn line, and Word may end a line between it and its number."""
    return re.sub(r"(?<![^ (\[])-(?=\d*\.\d)", "\N{MINUS SIGN}", prose)


def count(value: Any) -> str:
    return "" if _absent(value) else f"{round(value):,}"


def percent(value: Any) -> str:
    return "" if _absent(value) else f"{number(100 * value, 1)}%"


def text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if _absent(value) else str(value)


FORMATS: dict[str, Callable[[Any], str]] = {
    "text": text,
    "count": count,
    "number": number,
    "estimate": estimate,
    "index": index,
    "change": change,
    "p": p_text,
    "percent": percent,
}


def plain(value: Any) -> Any:
    """Built-in types only, with None for numbers that are not finite."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("records"))
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    return None if value is pd.NA else str(value)
