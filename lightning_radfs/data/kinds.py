"""Each endpoint that the user names, as an `Endpoint` of the right kind."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from lightning_radfs.data.coding import yes_no
from lightning_radfs.data.endpoints import Binary, Continuous, Endpoint, Graded, Ranked, TimeToEvent
from lightning_radfs.data.reading import FLAG, TableReading
from lightning_radfs.data.values import NINES, cell_values, cleaned, grades_of
from lightning_radfs.data.visits import cells_of, onset
from lightning_radfs.errors import InputError
from lightning_radfs.io.tables.columns import EndpointSpec, Term, parse_rule

FEW_GRADES, MOST_GRADES = 12, 30
SCALES: dict[str, type[Ranked]] = {kind.kind: kind for kind in (Graded, Continuous)}


@dataclass(frozen=True)
class Coder:
    """Reads endpoints from one table, and states each coding in `notes`.

    In the `plink` columns, which came from a file in PLINK's format, 2 is a case and 1 is not.
    """

    table: pd.DataFrame
    reading: TableReading = TableReading()
    plink: Collection[str] = ()
    notes: list[str] = field(default_factory=list)

    def code(self, specs: Sequence[str]) -> dict[str, Endpoint]:
        rules = [parse_rule(spec, self.table.columns) for spec in dict.fromkeys(specs)]
        sources = [rule.column for rule in rules if not rule.name]
        coded: dict[str, Endpoint] = {}
        for rule in rules:
            name = rule.name or (rule.column if sources.count(rule.column) == 1 else rule.spec)
            if name in coded or (name in ("any", "union") and len(rules) > 1):
                raise InputError(
                    f"The endpoint name {name!r} is taken. Write 'other_name:{rule.spec}'."
                )
            endpoint, coding = self._time(rule) if rule.kind == "time" else self._scale(rule)
            self.notes.append(f"Endpoint {name}: {coding}.")
            coded[name] = self._adjusted(endpoint, rule, name) if rule.adjust else endpoint
        return coded

    def _cells(self, term: Term) -> pd.Series:
        return cells_of(term, self.table, self.reading, self.notes)

    def _scale(self, rule: EndpointSpec) -> tuple[Endpoint, str]:
        cells = self._cells(rule.term)
        evident = evident_scale(cells, rule.term.summary)
        if not (kind := SCALES.get(rule.kind) or (None if rule.sign else evident)):
            values, coding = yes_no(cells, rule, rule.column in self.plink)
            if evident and rule.sign not in ("plink", "=", "==", "!="):
                coding += f". {evident.kind}({rule.term}) uses every value, and usually finds more"
            return Binary(values), coding
        values = grades_of(cells, rule.spec)
        levels = np.unique(values[~np.isnan(values)])
        if len(levels) < 2:
            held = f"only one value, {levels[0]:g}" if len(levels) else "no values"
            raise InputError(f"{rule.spec!r} has {held}, so there is nothing to compare.")
        if kind is Graded and len(levels) > MOST_GRADES:
            raise InputError(
                f"{rule.spec!r} has {len(levels):,} different values, and grades may have "
                f"{MOST_GRADES}. Write continuous({rule.term})."
            )
        endpoint = kind.of(values)
        coding = f"{kind.kind}, from {levels[0]:.4g} to {levels[-1]:.4g}"
        return endpoint, f"{coding}; {endpoint.meaning} counts as affected"

    def _time(self, rule: EndpointSpec) -> tuple[Endpoint, str]:
        if rule.time is None:
            values = onset(
                rule.term, self.table, self.reading, self.notes, lambda x: yes_no(x, rule)[0]
            )
            coding = f"the time of the first visit with {rule.column} {rule.sign} {rule.level}"
        else:
            event, coding = self._event(rule, rule.time)
            time = self._follow_up(rule.time)
            if (lacking := (event == 1) & np.isnan(time)).any():
                raise InputError(
                    f"{lacking.sum():,} people, such as {self.table.index[lacking][0]!r}, have the "
                    f"event {rule.column!r} but no time in {rule.time.name!r}. Give its time."
                )
            if (lacking := (event == 0) & np.isnan(time)).sum() > max(2, (event == 0).sum() / 2):
                raise InputError(
                    f"{lacking.sum():,} people without the event have no time in "
                    f"{rule.time.name!r}. Give the time of their last follow-up there."
                )
            values = np.where(np.isnan(time + event)[:, None], np.nan, np.c_[time, event])
            coding = f"the time in {rule.time.name} to an event, of which {coding}"
        if not (values[:, 1] == 1).any():
            raise InputError(f"{rule.spec!r} has no events, so there is nothing to compare.")
        return TimeToEvent.of(values), f"{coding}; {np.nansum(values[:, 1]):,.0f} events"

    def _event(self, rule: EndpointSpec, time: Term) -> tuple[np.ndarray, str]:
        cells, plink = self._cells(rule.term), rule.column in self.plink
        if (count := pd.Series(cell_values(cells)[1]).nunique()) > 2 and not (rule.sign or plink):
            raise InputError(
                f"The event {rule.column!r} has {count:,} different values. Give the time first, "
                f"and say which value is the event, as in 'time({time},{rule.term}==1)'."
            )
        return yes_no(cells, rule, plink)

    def _follow_up(self, term: Term) -> np.ndarray:
        literal = replace(self.reading, real=[term.name])
        numbers = cell_values(cleaned(self.table[term.columns[0]], literal, [], graded=True))[1]
        if odd := [
            at for at in np.flatnonzero(numbers < 0) if not NINES.fullmatch(f"{numbers[at]:g}")
        ]:
            raise InputError(
                f"{term.name!r} has a negative time: {numbers[odd[0]]:g} for "
                f"{self.table.index[odd[0]]!r}. Correct it, or list it in {FLAG}missing."
            )
        return grades_of(self._cells(term), f"time({term},...)")

    def _adjusted(self, endpoint: Endpoint, rule: EndpointSpec, name: str) -> Endpoint:
        """With its own covariates, and unknown for whoever lacks one."""
        if both := [term for term in rule.adjust if term in (rule.term, rule.time)]:
            raise InputError(f"{str(both[0])!r} cannot be both an endpoint and a covariate.")
        own = pd.DataFrame({str(t): grades_of(self._cells(t), rule.spec) for t in rule.adjust})
        known, own.index = ~np.isnan(endpoint.status), self.table.index
        lacking, names = own.isna().any(axis=1).to_numpy() & known, ", ".join(own)
        if lacking.sum() > max(2, self.reading.max_lost * known.sum()):
            raise InputError(
                f"{names} is missing for {lacking.sum():,} of the {known.sum():,} people with "
                f"{name}. Leave it out, or allow that with {FLAG}max_lost."
            )
        lost = f"; {lacking.sum():,} people who lack that are left out" * bool(lacking.any())
        self.notes.append(f"Endpoint {name} is adjusted for {names}{lost}.")
        return replace(endpoint.without(lacking), own=own.fillna(own.median()))


def evident_scale(cells: pd.Series, summary: str = "") -> type[Ranked] | None:
    """The kind that a column plainly is, or None if it could be yes/no or unordered codes."""
    try:
        values = grades_of(cells, "")
    except InputError:
        return None
    levels = np.unique(values[~np.isnan(values)])
    if summary == "change" or len(levels) > FEW_GRADES or (len(levels) > 2 and (levels % 1).any()):
        return Continuous
    if len(levels) <= 2:
        return None
    spelled = np.isnan(cell_values(cells)[1][~np.isnan(values)]).any()
    # 0/1/2 may be PLINK's coding, and a few numbers from 1 may stand for categories.
    counted = levels[0] == 0 and 2 < levels[-1] <= len(levels)
    return Graded if summary or spelled or counted else None


def statuses(endpoints: dict[str, Endpoint], people: pd.Index) -> pd.DataFrame:
    """People by endpoints: 1 affected, 0 unaffected, NaN unknown."""
    return pd.DataFrame({name: each.status for name, each in endpoints.items()}, people)
