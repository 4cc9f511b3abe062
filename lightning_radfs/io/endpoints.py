"""Columns of a phenotype table to cases (1), non-cases (0) and unknowns (NaN)."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pandas as pd

from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples, find_column
from lightning_radfs.io.tables import as_number, is_missing

CASE_WORDS = {"yes", "y", "true", "t", "case", "cases", "affected", "positive", "pos", "present"}
CASE_WORDS |= {"tumour", "tumor", "cancer", "disease", "diseased", "resistant"}
CONTROL_WORDS = {"no", "n", "false", "f", "control", "controls", "ctrl", "unaffected", "negative"}
CONTROL_WORDS |= {"neg", "absent", "none", "normal", "healthy", "susceptible"}
COMPARISONS = {
    ">=": operator.ge,
    "≥": operator.ge,
    "<=": operator.le,
    "≤": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
NOT_ENDPOINTS = {"sex", "gender", "pat", "mat", "missing", "fid", "iid", "id_1"}


@dataclass(frozen=True)
class Rule:
    """How a column gives an endpoint. `sign` is a comparison, "plink", or "" for two levels."""

    spec: str
    column: str
    sign: str = ""
    level: str = ""
    name: str = ""


def parse_rule(spec: str, columns: Iterable[str]) -> Rule:
    """Read `column`, `column>=2`, `column==level` or `plink(column)`, after an optional `name:`."""
    spec, columns = str(spec).strip(), list(columns)
    if spec in columns:
        return Rule(spec, find_column(spec, columns))
    column, sign, level, name = spec, "", "", ""
    if found := re.fullmatch(rf"(.+?)\s*({'|'.join(COMPARISONS)})\s*(.+)", spec):
        column, sign, level = found.groups()
    if ":" in column and column not in columns:
        name, column = (part.strip() for part in column.split(":", 1))
    if found := re.fullmatch(r"plink\((.+)\)", column):
        column, sign = found[1], "plink"
    return Rule(spec, find_column(column, columns), sign, level.strip("'\""), name)


def columns_of(specs: Iterable[str], available: Iterable[str]) -> list[str]:
    """The columns among `available` that these endpoints or covariates use."""
    available, used = list(available), []
    folded = "\n".join(available).casefold()
    for spec in specs:
        # A name that is plainly absent is not worth a search for near misses in a wide table.
        if not any(word in folded for word in re.findall(r"\w+", str(spec).casefold()) or [""]):
            continue
        try:
            used.append(parse_rule(spec, available).column)
        except InputError:
            continue  # It may be in another table; whoever codes it reports an absent one.
    return list(dict.fromkeys(used))


def code_endpoints(
    table: pd.DataFrame, endpoints: Sequence[str] | None, min_cases: int = 5
) -> tuple[pd.DataFrame, list[str]]:
    """A column for each endpoint, and notes that state each coding.

    With no `endpoints`, every column that plainly holds cases and controls is one.
    """
    specs = [endpoints] if isinstance(endpoints, str) else endpoints
    specs, notes = (specs, []) if specs else _discover(table, min_cases)
    rules = [parse_rule(spec, table.columns) for spec in dict.fromkeys(specs)]
    sources = [rule.column for rule in rules if not rule.name]
    coded: dict[str, np.ndarray] = {}
    for rule in rules:
        name = rule.name or (rule.column if sources.count(rule.column) == 1 else rule.spec)
        if name in coded or (name in ("any", "union") and len(rules) > 1):
            raise InputError(
                f"The endpoint name {name!r} is taken. Write 'other_name:{rule.spec}'."
            )
        coded[name], coding = _code(table[rule.column], rule)
        notes.append(f"Endpoint {name}: {coding}.")
    frame = pd.DataFrame(coded, index=table.index)
    require_cases(frame, min_cases)
    return frame, notes


def require_cases(endpoints: pd.DataFrame, min_cases: int) -> None:
    """Refuse an endpoint with too few cases or non-cases to test."""
    for name, values in endpoints.items():
        cases, others = int((values == 1).sum()), int((values == 0).sum())
        if min(cases, others) < min_cases:
            raise InputError(
                f"Endpoint {name!r} has {cases} cases and {others} non-cases "
                f"({values.isna().sum()} unknown); it needs at least {min_cases} of each. "
                "Leave it out, or change its threshold."
            )


def as_word(cell: object) -> str:
    """A cell without the differences of case, spacing and Unicode form that typing brings."""
    return " ".join(normalize("NFKC", str(cell)).casefold().split()).removesuffix(".")


def cell_values(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each cell as a word in lower case ("" if missing), and as a number (NaN if it is none).

    PLINK's -9 is missing, unless other negative values show that it is a measurement.
    """
    codes, cells = pd.factorize(column.astype(object), use_na_sentinel=False)
    words = np.array(["" if is_missing(c) else as_word(c) for c in cells], object)
    numbers = np.array([as_number(word) for word in words], float)
    if set(numbers[numbers < 0]) == {-9}:
        words[numbers == -9], numbers[numbers == -9] = "", np.nan
    return words[codes], numbers[codes]


def _discover(table: pd.DataFrame, min_cases: int) -> tuple[list[str], list[str]]:
    found, problems = [], []
    for name in table.columns:
        if name.lower() in NOT_ENDPOINTS and table.shape[1] > 1:
            continue
        try:
            code_endpoints(table[[name]], [name], max(min_cases, 1))
            found.append(name)
        except InputError as problem:
            # Grades, or too few cases: the user probably meant this as an endpoint.
            if table.shape[1] == 1 or re.search("PLINK|non-cases", str(problem)):
                problems.append(str(problem))
    if not found:
        raise InputError(
            problems[0]
            if problems
            else f"No column holds cases and controls ({examples(table.columns, 8)}). "
            "Name the endpoints, with a threshold if need be, as in 'fibrosis>=2'."
        )
    notes = [f"No endpoints were named, so these columns were taken: {', '.join(found)}."]
    return found, notes + [f"Not analysed: {problem}" for problem in problems]


def _code(column: pd.Series, rule: Rule) -> tuple[np.ndarray, str]:
    words, numbers = cell_values(column)
    known = words != ""
    if rule.sign == "plink":
        if odd := set(words[known & ~np.isin(numbers, (0, 1, 2))]):
            raise InputError(f"{rule.column!r} holds {examples(sorted(odd))}, not PLINK's 0/1/2.")
        case, known = numbers == 2, known & (numbers != 0)
        coding = "2 is a case, 1 a non-case, and 0 or -9 unknown (PLINK's coding)"
    elif rule.sign:
        case = _compare(words, numbers, rule)
        coding = f"a case has {rule.column} {rule.sign} {rule.level}"
    else:
        case, coding = _two_levels(words, numbers, rule.column)
    return np.where(known, case, np.nan), coding


def _compare(words: np.ndarray, numbers: np.ndarray, rule: Rule) -> np.ndarray:
    compare, level = COMPARISONS[rule.sign], as_number(rule.level)
    if np.isnan(level):
        if compare not in (operator.eq, operator.ne):
            raise InputError(f"The threshold in {rule.spec!r} is not a number.")
        if as_word(rule.level) not in words:
            levels = examples(sorted(set(words) - {""}), 12)
            raise InputError(f"{rule.column!r} is never {rule.level!r}. It holds {levels}.")
        return compare(words, as_word(rule.level))
    numbers = numbers.copy()
    for word in sorted(set(words[np.isnan(numbers)]) - {""}):
        grade = re.fullmatch(r"(?:grade|g)\s*(\d)", word)
        if not grade and word != "none":
            raise InputError(f"{rule.spec!r} needs numbers, but the column holds {word!r}.")
        numbers[words == word] = int(grade[1]) if grade else 0
    return compare(numbers, level)


def _two_levels(words: np.ndarray, numbers: np.ndarray, name: str) -> tuple[np.ndarray, str]:
    levels = set(numbers[~np.isnan(numbers)])
    spelled = set(words[np.isnan(numbers)]) - {""}
    if odd := sorted(spelled - CASE_WORDS - CONTROL_WORDS):
        raise InputError(
            f"Endpoint {name!r} holds {examples(odd)}, which is neither case nor control. "
            f"Correct it, or name the cases' level, as in '{name}=={odd[0][:40]}'."
        )
    if levels <= {0, 1}:
        ones = [f"{level:g}" for level in levels]
        cases = sorted(spelled & CASE_WORDS | {"1"} & set(ones)) or ["1"]
        controls = sorted(spelled & CONTROL_WORDS | {"0"} & set(ones)) or ["0"]
        case = (numbers == 1) | np.isin(words, list(spelled & CASE_WORDS))
        return case, f"{'/'.join(cases)} is a case and {'/'.join(controls)} a non-case"
    if levels <= {1, 2} and not spelled:
        return numbers == 2, "2 is a case and 1 a non-case (PLINK's coding)"
    if levels <= {0, 1, 2}:
        raise InputError(
            f"Endpoint {name!r} holds 0/1/2. For PLINK's coding (0 unknown, 1 control, 2 case) "
            f"write 'plink({name})'; for grades give a threshold, as in '{name}>=2'."
        )
    raise InputError(
        f"Endpoint {name!r} has values from {min(levels):g} to {max(levels):g}. "
        f"Give a threshold, as in '{name}>=2'."
    )
