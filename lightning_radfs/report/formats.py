"""Numbers as a paper would print them."""

import math
import re

import pandas as pd

MISSING = "–"


def decimal(value: float, places: int = 2) -> str:
    """A fixed number of places, or a dash for no value."""
    text = MISSING if pd.isna(value) else f"{value:z,.{places}f}"
    return text.replace("-", "−").replace("inf", "∞")


def interval(estimate: float, low: float, high: float) -> str:
    """An estimate with its interval.

    >>> interval(2.5, 1.25, 1234.5)
    '2.50 (1.25 to 1,234)'
    """
    largest = max(abs(x) for x in (estimate, low, high))
    places = 1 - math.floor(math.log10(largest)) if 0 < largest < 0.1 else 2
    middle, start, end = (decimal(x, 0 if x >= 100 else places) for x in (estimate, low, high))
    return middle if MISSING in (middle, start) else f"{middle} ({start} to {end})"


def p_value(p: float) -> str:
    """Two significant figures.

    >>> p_value(0.0312), p_value(3.14e-12), p_value(0)
    ('0.031', '3.1×10⁻¹²', '<10⁻³⁰⁰')
    """
    if pd.isna(p):
        return MISSING
    if p >= 0.001:
        return f"{p:#.2g}"
    if p < 1e-300:
        return "<10⁻³⁰⁰"
    digits, exponent = f"{p:.1e}".split("e")
    return _scientific(digits, int(exponent))


def _scientific(digits: str, exponent: int) -> str:
    return f"{digits}×10{str(exponent).translate(str.maketrans('-0123456789', '⁻⁰¹²³⁴⁵⁶⁷⁸⁹'))}"


def percent(share: float) -> str:
    """A share, without rounding a small one to nothing."""
    return MISSING if pd.isna(share) else f"{100 * share:.{2 if share < 0.995 else 3}g}%"


def counted(count: int, noun: str) -> str:
    """A count and its noun.

    >>> counted(1, "variant"), counted(1200, "case")
    ('1 variant', '1,200 cases')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def file_names(endpoints: list[str]) -> dict[str, str]:
    """A distinct name for each endpoint's files, safe on any system.

    >>> list(file_names(["late-fibrosis", "pain>=2", "../Pain ge 2"]).values())
    ['late-fibrosis', 'pain_ge_2', 'Pain_ge_2_']
    """
    signs = {">=": "ge", "<=": "le", "!=": "ne", "==": "eq", "=": "eq", ">": "gt", "<": "lt"}
    names: dict[str, str] = {}
    for endpoint in endpoints:
        name = re.sub("|".join(signs), lambda sign: f" {signs[sign[0]]} ", endpoint)
        name = re.sub(r"[^\w.-]+", "_", name).strip("_.-")[:60] or "endpoint"
        while name.casefold() in map(str.casefold, names.values()):
            name += "_"
        names[endpoint] = name
    return names


def p_of_height(height: float) -> str:
    """A p-value from its −log₁₀, however small.

    >>> p_of_height(2), p_of_height(411.5)
    ('0.010', '3.2×10⁻⁴¹²')
    """
    if not 300 < height < math.inf:
        return p_value(10.0**-height)
    digits, exponent = f"{10 ** (-height % 1):.1e}".split("e")
    return _scientific(digits, math.floor(-height) + int(exponent))


def place(chrom: str, start: int, end: int) -> str:
    """A position, or a stretch."""
    return MISSING if not start else f"{chrom}:{start:,}" + f"–{end:,}" * (end > start)


def share(count: float, total: int) -> str:
    """A count, with its share of a total."""
    return f"{decimal(count, 0)} ({percent(count / max(total, 1))})"
