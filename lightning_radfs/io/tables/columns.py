"""The columns that endpoints and covariates name."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from os.path import commonprefix

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import find_column
from lightning_radfs.io.tables.visits import visit_columns

COMPARISON = re.compile(r"(.+?)\s*([<>=!]=|[≥≤=<>])\s*(.+)")
FUNCTIONS = "plink|graded|continuous|time|onset|worst|change|baseline"


@dataclass(frozen=True)
class Term:
    """A column, or a `summary` of the visits in one or several.

    `visits` labels the columns of a wide table. A long table has one column, and no labels.
    """

    name: str
    columns: tuple[str, ...]
    summary: str = ""
    visits: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.summary}({self.name})" if self.summary else self.name


@dataclass(frozen=True)
class EndpointSpec:
    """How columns give an endpoint.

    Attributes:
        term: The values.
        sign: A comparison with `level`, "plink", or "".
        kind: The kind of endpoint that was asked for, if any.
        time: The follow-up, if `term` is an event.
        adjust: Covariates of this endpoint only.
    """

    spec: str
    term: Term
    sign: str = ""
    level: str = ""
    name: str = ""
    kind: str = ""
    time: Term | None = None
    adjust: tuple[Term, ...] = ()

    @property
    def column(self) -> str:
        return self.term.name

    @property
    def terms(self) -> list[Term]:
        return [self.term, *([self.time] if self.time else []), *self.adjust]


def rejoined(specs: Iterable[object]) -> list[str]:
    """Endpoints whole again, after a list was split at the commas inside their brackets.

    >>> rejoined(["time(months", "event)", "oedema"])
    ['time(months,event)', 'oedema']
    """
    whole: list[str] = []
    for spec in map(str, specs):
        last = whole[-1] if whole else ""
        if last.count("(") > last.count(")") and re.search(rf"(?i)\b({FUNCTIONS})\(", last):
            whole[-1] += f",{spec}"
        else:
            whole.append(spec)
    return whole


def parse_rule(spec: str, columns: Iterable[str]) -> EndpointSpec:
    """Read an endpoint as docs/endpoints.md spells it, after an optional `name:`."""
    spec, columns = str(spec).strip(), list(columns)
    found = COMPARISON.fullmatch(spec)
    literal = spec in columns or (found and found[1] in columns and "|" not in found[3])
    body, *own = [spec] if literal else [part.strip() for part in spec.split("|")]
    name, head = "", found[1] if (found := COMPARISON.fullmatch(body)) else body
    if re.match(r"[^(]*:", head) and not {body, head} & set(columns):
        name, body = (part.strip() for part in body.split(":", 1))
    adjust = tuple(parse_term(part, columns) for part in own)
    return replace(_parse_body(body, columns), spec=spec, name=name, adjust=adjust)


def _parse_body(body: str, columns: list[str]) -> EndpointSpec:
    function, inner = _call(body, columns)
    if function == "plink":
        return EndpointSpec(body, parse_term(inner, columns), "plink")
    if function in ("graded", "continuous"):
        return EndpointSpec(body, parse_term(inner, columns), kind=function)
    if function == "time":
        time, comma, event = (part.strip() for part in inner.partition(","))
        if not (time and comma and event):
            raise InputError(f"{body!r} needs a time and an event, as in 'time(months,event)'.")
        return replace(_parse_body(event, columns), kind="time", time=parse_term(time, columns))
    if function == "onset":
        if not (found := COMPARISON.fullmatch(inner)):
            raise InputError(f"{body!r} needs a grade to reach, as in 'onset({inner}>=2)'.")
        return EndpointSpec(
            body, _visits(function, found[1], columns), found[2], found[3], kind="time"
        )
    if body not in columns and (found := COMPARISON.fullmatch(body)):
        return EndpointSpec(body, parse_term(found[1], columns), found[2], found[3].strip("'\""))
    return EndpointSpec(body, parse_term(body, columns))


def parse_term(text: str, columns: list[str]) -> Term:
    """Read `column`, or `worst(...)`, `change(...)` or `baseline(...)` of some visits."""
    function, inner = _call(text, columns)
    if function in ("worst", "change", "baseline"):
        return _visits(function, inner, columns)
    column = find_column(text, columns)
    return Term(column, (column,))


def _call(text: str, columns: list[str]) -> tuple[str, str]:
    found = re.fullmatch(rf"(?i)({FUNCTIONS})\((.+)\)", text)
    return (found[1].lower(), found[2].strip()) if found and text not in columns else ("", text)


def _visits(summary: str, text: str, columns: list[str]) -> Term:
    if len(wide := visit_columns(text, columns)) > 1:
        return Term(text, tuple(wide), summary, tuple(wide.values()))
    parts = [text] if text in columns else text.split(",")
    listed = tuple(find_column(part.strip(), columns) for part in parts)
    if len(listed) == 1:
        return Term(listed[0], listed, summary)
    first = 0 if summary in ("change", "baseline") else 1
    visits = tuple(str(first + at) for at in range(len(listed)))
    return Term(commonprefix(listed).rstrip(" _.-") or listed[0], listed, summary, visits)


def terms_of(specs: Iterable[str], available: Iterable[str]) -> list[Term]:
    """What these endpoints or covariates read among the `available` columns."""
    available, used = list(available), []
    folded = "\n".join(available).casefold()
    for spec in specs:
        # A name that is plainly absent is not worth a search for near misses in a wide table.
        if not any(word in folded for word in re.findall(r"\w+", str(spec).casefold()) or [""]):
            continue
        try:
            used += parse_rule(spec, available).terms
        except InputError:
            continue  # It may be in another table; whoever codes it reports an absent one.
    return used


def columns_of(specs: Iterable[str], available: Iterable[str]) -> list[str]:
    """The columns among `available` that these endpoints or covariates use."""
    return list(dict.fromkeys(name for term in terms_of(specs, available) for name in term.columns))
