"""Columns of a phenotype table to cases (1), non-cases (0) and unknowns (NaN)."""

import operator
import re
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd

from lightning_radfs.data.reading import FLAG, TableReading
from lightning_radfs.data.values import cell_values, cleaned, grade_of, grades_of, label_of
from lightning_radfs.errors import InputError
from lightning_radfs.io.files import examples
from lightning_radfs.io.tables.cells import as_number, as_word
from lightning_radfs.io.tables.columns import EndpointSpec, parse_rule

CASE_WORDS = {"yes", "y", "true", "t", "case", "cases", "affected", "positive", "pos", "present"}
CASE_WORDS |= {"tumour", "tumor", "cancer", "disease", "diseased", "resistant", "event", "dead"}
CASE_WORDS |= {"died", "deceased", "checked"}
CONTROL_WORDS = {"no", "n", "false", "f", "control", "controls", "ctrl", "unaffected", "negative"}
CONTROL_WORDS |= {"neg", "absent", "none", "normal", "healthy", "susceptible", "censored", "alive"}
CONTROL_WORDS |= {"unchecked"}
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
NEGATED = re.compile(r"(no|non|not|without)\b")
NOT_ENDPOINTS = {"sex", "gender", "pat", "mat", "missing", "fid", "iid", "id_1"}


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


def find_endpoints(
    table: pd.DataFrame, reading: TableReading, plink: Collection[str] = (), min_cases: int = 5
) -> tuple[list[str], list[str]]:
    """Every column that plainly holds cases and controls, and notes."""
    found, problems, alone = [], [], table.shape[1] == 1
    for name in table.columns:
        few = table[[name]].nunique().max() <= 12
        if not alone and (name.lower() in NOT_ENDPOINTS or not few):
            continue
        try:
            cells = cleaned(table[name], reading, [], graded=True)
            status = yes_no(cells, parse_rule(name, [name]), name in plink)[0]
            require_cases(pd.DataFrame({name: status}), min_cases)
            found.append(name)
        except InputError as problem:
            # Grades, codes or too few cases: the user probably meant this as an endpoint.
            if alone or any(word in str(problem) for word in ("PLINK", "non-cases", "unknown")):
                problems.append(str(problem))
    if not found:
        raise InputError(
            problems[0]
            if problems
            else f"No column holds cases and controls ({examples(table.columns, 8)}). "
            "Name the endpoints, as in 'graded(fibrosis)' or 'fibrosis>=2'."
        )
    notes = [f"No endpoints were named, so these columns were taken: {', '.join(found)}."]
    return found, notes + [f"Not analysed: {problem}" for problem in problems]


def yes_no(column: pd.Series, rule: EndpointSpec, plink: bool = False) -> tuple[np.ndarray, str]:
    """Each cell as 1, 0 or NaN, and that coding in words. `plink` says that 2 is a case."""
    words, numbers = cell_values(column)
    known = words != ""
    if rule.sign == "plink":
        if odd := set(words[known & ~np.isin(numbers, (0, 1, 2))]):
            raise InputError(f"{rule.column!r} holds {examples(sorted(odd))}, not PLINK's 0/1/2.")
        case, known = numbers == 2, known & (numbers != 0)
        coding = "2 is a case, 1 a non-case, and 0 or -9 unknown (PLINK's coding)"
    elif rule.sign:
        case, coding = _compare(column, rule)
    else:
        case, coding = _two_levels(words, numbers, rule.column, plink)
    return np.where(known, case, np.nan), coding


def _each(words: np.ndarray, read: Callable[[str], Any]) -> np.ndarray:
    codes, distinct = pd.factorize(words)
    return np.array([read(word) for word in distinct], object)[codes]


def _compare(column: pd.Series, rule: EndpointSpec) -> tuple[np.ndarray, str]:
    words, numbers = cell_values(column)
    compare, level = COMPARISONS[rule.sign], as_number(rule.level)
    coding = f"a case has {rule.term} {rule.sign} {rule.level}"
    ordered = compare not in (operator.eq, operator.ne)
    level = grade_of(as_word(rule.level)) if ordered and np.isnan(level) else level
    worded = np.isnan(numbers) & (words != "")
    if np.isnan(level):
        if ordered:
            raise InputError(f"The threshold in {rule.spec!r} is not a number.")
        same = (words == as_word(rule.level)) | (_each(words, label_of) == as_word(rule.level))
        if not same.any():
            levels = examples(sorted(set(words) - {""}), 12)
            raise InputError(f"{rule.column!r} is never {rule.level!r}. It holds {levels}.")
        case = compare(same, True)
    else:
        case = compare(grades_of(column, rule.spec), level)
    # A column with many values may hold IDs, which a note must not.
    if (worded.any() or compare is operator.ne) and len(set(words)) <= 15:
        sides = [sorted(set(words[side]) - {""}) for side in (case, ~case)]
        coding += f" (cases: {', '.join(sides[0])}; non-cases: {', '.join(sides[1])})"
    return case, coding


def _two_levels(
    words: np.ndarray, numbers: np.ndarray, name: str, plink: bool
) -> tuple[np.ndarray, str]:
    labels, worded = _each(words, label_of), np.isnan(numbers)
    if set(labels[worded]) <= {"", *CASE_WORDS, *CONTROL_WORDS}:
        words = labels
    elif len(named := set(labels[labels != words])) == 2 and len(set(words) - {""}) == 2:
        # Codes with labels, as in "1 = Toxicity" and "2 = No toxicity". The codes prove nothing.
        without = [label for label in named if NEGATED.match(label) or label in CONTROL_WORDS]
        if len(without) != 1:
            raise InputError(
                f"Endpoint {name!r} holds {examples(sorted(set(words) - {''}))}. Name the cases' "
                f"code, as in '{name}==1'."
            )
        return labels != without[
            0
        ], f"{min(named - {*without})} is a case and {without[0]} a non-case"
    else:
        numbers = np.where(worded, _each(words, grade_of), numbers).astype(float)
    levels = set(numbers[~np.isnan(numbers)])
    spelled = set(words[np.isnan(numbers)]) - {""}
    if odd := sorted(spelled - CASE_WORDS - CONTROL_WORDS):
        raise InputError(
            f"Endpoint {name!r} holds {examples(odd)}, which is neither case nor control. "
            f"Correct it, or name the cases' level, as in '{name}=={odd[0][:40]}', or "
            f"list it in {FLAG}missing."
        )
    if levels <= {0, 1}:
        ones = [f"{level:g}" for level in levels]
        cases = sorted(spelled & CASE_WORDS | {"1"} & set(ones)) or ["1"]
        controls = sorted(spelled & CONTROL_WORDS | {"0"} & set(ones)) or ["0"]
        case = (numbers == 1) | np.isin(words, list(spelled & CASE_WORDS))
        return case, f"{'/'.join(cases)} is a case and {'/'.join(controls)} a non-case"
    if levels <= {1, 2} and not spelled:
        first, second = (numbers == 1).sum(), (numbers == 2).sum()
        if second > first and not plink:
            raise InputError(
                f"Endpoint {name!r} holds 1 for {first:,} people and 2 for {second:,}. If 1 is a "
                f"case (1 = yes, 2 = no), write '{name}==1'; if 2 is, as in PLINK, '{name}==2'."
            )
        return numbers == 2, "2 is a case and 1 a non-case (PLINK's coding)"
    if levels <= {0, 1, 2}:
        raise InputError(
            f"Endpoint {name!r} holds 0/1/2. For PLINK's coding (0 unknown, 1 control, 2 case) "
            f"write 'plink({name})'; for grades, 'graded({name})' or '{name}>=2'."
        )
    raise InputError(
        f"Endpoint {name!r} has values from {min(levels):g} to {max(levels):g}. "
        f"If they are ordered, write 'graded({name})' or give a threshold, as in '{name}>=2'."
    )
