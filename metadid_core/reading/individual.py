"""Reduce people's own values to one summary row a study, so that a fit's cost does not grow with them."""

import math
from collections.abc import Mapping
from typing import TypeVar, cast

import numpy as np
import numpy.typing as npt
import pandas as pd

from metadid_core.model.arrays import Flags, Floats
from metadid_core.reading.interview import Interview
from metadid_core.reading.long_columns import bulk_style, read_values
from metadid_core.reading.unclear.absences import excused
from metadid_core.studies import limits, numbers, tables, words
from metadid_core.studies.codes import CODES, REMEDY, looks_coded, stands_out
from metadid_core.studies.columns import GROUPS, INDIVIDUAL, ROW_LABELS, STANDARD, USUAL, as_covariate
from metadid_core.studies.dataset import Dataset, Note, Sample
from metadid_core.studies.labels import one_label
from metadid_core.studies.numbers import Style, quote, write_plainly
from metadid_core.studies.problems import DataError, Problem
from metadid_core.studies.rows import LARGEST
from metadid_core.studies.study import OBSERVED_CELLS, Group, Time

T = TypeVar("T")
Ints = npt.NDArray[np.intp]

QUANTILES = 200
_SHOWN = 20
_TIMES: tuple[Time, ...] = ("pre", "post")
_GROUP_CODES = {word: GROUPS.index(group) for word, group in words.GROUP_WORDS.items()} | {
    word: int(yes) for word, yes in words.YES_NO.items() if word in ("0", "1", "yes", "no", "true", "false")
}
_TIME_CODES = {word: _TIMES.index(time) for word, time in words.TIME_WORDS.items() if time in _TIMES}
_TIME_CODES |= {"0": 0, "1": 1}


def reduce(frame: pd.DataFrame, interview: Interview) -> Dataset:
    """`frame` has the standard column names, and a row for each observation or for each person."""
    if len(frame) > limits.MAX_INDIVIDUAL_ROWS:
        raise DataError([limits.TOO_MANY_ROWS])
    people = _People(frame, interview)
    described = people.study_level()
    if people.problems:
        raise DataError(people.problems)

    records, samples, notes = [], list[Sample](), []
    for code, name in enumerate(people.names):
        arms = {group: people.arm(code, group) for group in GROUPS}
        stated = described[code].pop("design", "")
        seen = {
            (g, time) for g in GROUPS for at, time in enumerate(_TIMES) if not np.isnan(arms[g][:, at]).all()
        }
        fullest = next((design for design, cells in OBSERVED_CELLS.items() if seen >= set(cells)), None)
        design = words.DESIGN_WORDS.get(words.squash(stated)) or fullest or "did"
        # Whatever describes a study of one person describes that person.
        shared = described[code] if sum(map(len, arms.values())) > 1 else {}
        record = {"study_id": name, "design": stated, **shared}
        cells = OBSERVED_CELLS["did" if design == "did_change" else design]
        incomplete = 0
        for group in dict.fromkeys(group for group, _ in cells):
            times = [time for cell_group, time in cells if cell_group == group]
            values = arms[group][:, [_TIMES.index(time) for time in times]]
            complete = values[~np.isnan(values).any(axis=1)]
            incomplete += len(values) - len(complete)
            record |= _summarise(complete, group, times, change=design == "did_change")
            if len(complete):
                samples += (Sample(name, group, t, _thin(v)) for t, v in zip(times, complete.T, strict=True))
        if incomplete:
            who = "1 person was" if incomplete == 1 else f"{incomplete:,} people were"
            notes.append(Note(f"{name}: {who} left out for lacking a value that the design needs.", name))
        if unused := ", ".join(f"{group} {time}" for group, time in sorted(seen - set(cells))):
            notes.append(Note(f"{name}: as a {design} study, it leaves some values unused ({unused}).", name))
        records.append(record)
    if people.personal:
        listed = ", ".join(people.personal)
        reason = "Columns that are not the same for everyone in a study describe people, and were set aside"
        notes.append(Note(f"{reason}: {listed}. To keep one, fill it in for everyone."))
    first = [name for name in USUAL if any(name in record for record in records)]
    return Dataset(tables.from_records(records, first), tuple(samples), tuple(notes))


class _People:
    """Each person's two values, sorted by study and group. What cannot be read goes to `problems`."""

    def __init__(self, frame: pd.DataFrame, interview: Interview) -> None:
        self.frame = frame
        self.interview = interview
        self.problems: list[Problem] = []
        self.personal: list[str] = []
        self.wide = "value" not in frame
        self._require_columns()
        self.study, self.names = self._labels("study_id")
        if len(self.names) > limits.MAX_STUDIES:
            raise DataError([limits.TOO_MANY_STUDIES])
        self._report(
            self.study == self._code_of_blank(self.names), "study_id", "No study is named.", "Type its name."
        )
        group = self._codes("group", _GROUP_CODES, "control or treatment")
        arm = 2 * self.study + group
        self.row_labels = self._row_labels(group == GROUPS.index("treatment"))
        values, arm = self._pair_wide(arm) if self.wide else self._pair_long(arm)
        order = np.argsort(arm, kind="stable")
        self._values = values[order]
        self._starts = np.searchsorted(arm[order], np.arange(2 * len(self.names) + 1))

    def arm(self, study: int, group: Group) -> Floats:
        """Shape (people, 2): before and after, NaN where missing."""
        at = 2 * study + GROUPS.index(group)
        return self._values[self._starts[at] : self._starts[at + 1]]

    def study_level(self) -> list[dict[str, str]]:
        """Each study's design and covariates. Any other column is about people, and must not be kept.

        A column is a covariate if everyone in each study has the same value. A value that is typed once
        for a study cannot be told from a remark on one person, so only a standard column may be partly blank.
        """
        described: list[dict[str, str]] = [dict(labels) for labels in self.row_labels]
        for column in self.frame.columns:
            if column in (*INDIVIDUAL, *ROW_LABELS) and column != "design":
                continue
            if self.frame[column].nunique() > 20 * len(self.names):  # Plainly so, and slow to spell out.
                self.personal.append(column)
                continue
            codes, labels = self._labels(column)
            if column == "design":
                labels = [words.DESIGN_WORDS.get(words.squash(label), label) for label in labels]
                merged, unique = pd.factorize(np.array(labels, dtype=object))
                codes, labels = merged[codes], list(unique)
            given = np.array([not numbers.is_missing(label) or label == "none" for label in labels])[codes]
            studies, found = np.divmod(pd.unique(self.study[given] * len(labels) + codes[given]), len(labels))
            varies = np.bincount(studies, minlength=len(self.names)) > 1
            partly_blank = np.isin(studies, self.study[~given]).any()
            if column in ("design", "randomised", "direction"):
                cause = "This differs between the rows of one study."
                self.problems += [
                    Problem(cause, "Give the study one value.", self.names[at], column)
                    for at in np.flatnonzero(varies)
                ]
            elif varies.any() or (partly_blank and column not in STANDARD):
                self.personal.append(column)
                continue
            for study, code in zip(studies, found, strict=True):
                described[study][column] = labels[code]
        return described

    def _row_labels(self, treated: Flags) -> list[dict[str, str]]:
        """Each study's one arm, measure and follow-up. Several would be pooled here as if they were one."""
        found: list[dict[str, str]] = [{} for _ in self.names]
        for column in (name for name in ROW_LABELS if name in self.frame):
            codes, cells = self._labels(column)
            labels = one_label(column, cells)
            # Controls have no arm of their own, and a baseline may be put at week 0.
            given = np.array([label not in ("", "0 weeks") for label in labels])[codes]
            given &= treated | (column != "arm")
            pairs = pd.DataFrame({"study": self.study, "code": codes})[given].drop_duplicates()
            for study, own in pairs.groupby("study")["code"].agg(list).items():
                at, count = cast(int, study), len({labels[code] for code in own})
                found[at][column] = cells[own[0]]
                if count > 1:
                    cause = f"This study has {count:,} of these, and people's values are read for only one."
                    remedy = (
                        "Keep one, or give each a row of means and SDs in a summary table. "
                        f"If it only describes the people, rename the column {quote(as_covariate(column))}."
                    )
                    self.problems.append(Problem(cause, remedy, self.names[at], column))
        return found

    def _require_columns(self) -> None:
        needed = ["study_id", "group", *(["post"] if self.wide else ["time", "value"])]
        remedy = "It needs study_id, group, and either subject_id, time and value, or pre and post."
        absent = [name for name in needed if name not in self.frame]
        if absent or self.frame.empty:
            causes = [f"The individual table has no column {name}." for name in absent]
            raise DataError(
                Problem(cause, remedy) for cause in causes or ["The individual table has no rows."]
            )

    def _labels(self, column: str) -> tuple[Ints, list[str]]:
        """The distinct cells as trimmed text, in order of appearance, and each row's place among them."""
        codes, cells = pd.factorize(self.frame[column], use_na_sentinel=False)
        if isinstance(cells.dtype, pd.StringDtype) or pd.api.types.is_integer_dtype(cells):
            texts = cells.astype("str").str.strip().fillna("")
        else:
            texts = pd.Index([_as_text(cell) for cell in cells.tolist()], dtype="str")
        merged, labels = pd.factorize(texts)
        return merged[codes], labels.to_list()

    @staticmethod
    def _code_of_blank(labels: list[str]) -> int:
        return labels.index("") if "" in labels else -1

    def _codes(self, column: str, meanings: Mapping[str, int], choices: str) -> Ints:
        codes, labels = self._labels(column)
        # A sign would be squashed away, and −1 is not 1.
        known = [
            -1 if label.startswith(("-", "−")) else meanings.get(words.squash(label), -1) for label in labels
        ]
        if "1" in labels and "0" not in labels:
            known[labels.index("1")] = -1  # Only beside a 0 is it plain what 1 means.
        meaning: Ints = np.array(known)[codes]
        self._report(meaning < 0, column, "{} is not understood here.", f"Use {choices}.")
        return np.maximum(meaning, 0)

    def _numbers(self, columns: list[str]) -> list[Floats]:
        texts = {
            name: self.frame[name].map(_as_text) if self.frame[name].dtype == object else self.frame[name]
            for name in columns
            if not pd.api.types.is_numeric_dtype(self.frame[name])
        }
        texts = {name: cells.astype("str").fillna("") for name, cells in texts.items()}
        style = sum(map(bulk_style, texts.values()), Style())
        found = []
        for name in columns:
            if name in texts:
                values, unread = read_values(texts[name], style)
                if not self.problems:
                    unread &= ~excused(texts[name], unread, self.interview)
            else:
                values = self.frame[name].to_numpy(dtype=float, na_value=np.nan)
                unread = np.abs(values) > LARGEST
            self._report(unread, name)
            found.append(values)
        return list(self._without_codes(np.array(found), columns))

    def _without_codes(self, values: Floats, columns: list[str]) -> Floats:
        """Ask about each number that looks like a code for a missing value. `values` has a row for each column."""
        coded = np.isin(values, list(CODES))
        if "values_confirmed" in self.frame:
            places, labels = self._labels("values_confirmed")
            coded &= ~np.array([words.YES_NO.get(words.squash(label), False) for label in labels])[places]
        if not coded.any():
            return values
        study = np.broadcast_to(self.study, values.shape)
        others = pd.Series(values[~coded]).groupby(study[~coded]).agg(["min", "max", "std"])
        ranges = others.reindex(range(len(self.names))).to_numpy()
        for code in np.unique(values[coded]).tolist():
            found = coded & (values == code)
            odd = [at for at in np.unique(study[found]) if stands_out(code, *ranges[at], floor=True)]
            found &= np.isin(study, odd)
            if not odd:
                continue
            row, column = np.argwhere(found.T)[0]
            text, count = numbers.write(code), int(found.sum())
            reply = self.interview.ask(
                f"code:{text}",
                f"{self.names[self.study[row]]}, row {self.frame.index[row]}, {columns[column]}: "
                f"{looks_coded(quote(text))} It is in {count:,} {'cell' if count == 1 else 'cells'}. What is it?",
                {"missing": "It means missing", "real": "It is a real value"},
                REMEDY,
            )
            if reply == "missing":
                self.interview.note(f"The code {text} was read as a missing value ({count:,} in all).")
                values = np.where(found, np.nan, values)
        return values

    def _person(self, arm: Ints) -> Ints:
        """A number for each person. Two arms may both count their people from 1."""
        codes, labels = self._labels("subject_id")
        nameless = codes == self._code_of_blank(labels)
        return pd.factorize(np.where(nameless, -1 - np.arange(len(arm)), arm * len(labels) + codes))[0]

    def _pair_wide(self, arm: Ints) -> tuple[Floats, Ints]:
        present = [time for time in _TIMES if time in self.frame]
        found = dict(zip(present, self._numbers(list(present)), strict=True))
        if "subject_id" in self.frame and not self.problems:
            repeated = pd.Series(self._person(arm)).duplicated().to_numpy()
            self._report(repeated, "subject_id", "{} has more than one row.", "Keep one row for each person.")
        return np.column_stack([found.get(time, np.full(len(arm), np.nan)) for time in _TIMES]), arm

    def _pair_long(self, arm: Ints) -> tuple[Floats, Ints]:
        time = self._codes("time", _TIME_CODES, "pre or post")
        legible = not self.problems
        (value,) = self._numbers(["value"])
        person = self._person(arm) if "subject_id" in self.frame else np.arange(len(arm))
        if legible and "subject_id" in self.frame:
            repeated = pd.Series(2 * person + time).duplicated().to_numpy()
            remedy = "Keep one value for each person and time, or give different people different ids."
            self._report(repeated, "subject_id", "{} has two values at the same time.", remedy)
        values = np.full((person.max() + 1, 2), np.nan)
        values[person, time] = value
        arms = np.empty(len(values), dtype=np.intp)
        arms[person] = arm
        paired = np.bincount(arms[~np.isnan(values).any(axis=1)] // 2, minlength=len(self.names))
        both = np.all([np.bincount(self.study[time == t], minlength=len(self.names)) for t in (0, 1)], axis=0)
        for at in np.flatnonzero(both & (paired == 0) & (not self.problems)):
            remedy = "Give each person the same subject_id at both times."
            self.problems.append(
                Problem("Nobody has both a pre and a post value.", remedy, self.names[at], "subject_id")
            )
        return values, arms

    def _report(self, faulty: npt.NDArray[np.bool_], column: str, cause: str = "", remedy: str = "") -> None:
        """One problem for each distinct faulty cell of a study, up to a number that can be read through."""
        rows = np.flatnonzero(faulty)
        cells = pd.DataFrame({"study": self.study[rows], "cell": self.frame[column].iloc[rows].to_numpy()})
        firsts = rows[~cells.duplicated().to_numpy()]
        for row in firsts[:_SHOWN]:
            text = _as_text(self.frame[column].iloc[row])
            alone = numbers.parse(text)
            said = (cause.format(quote(text) if text else "A blank"), remedy)
            if not cause:
                said = numbers.explain(text, alone if isinstance(alone, numbers.Ambiguous) else None)
            place = f"Row {self.frame.index[row]}: "
            self.problems.append(
                Problem(place + said[0], said[1], self.names[self.study[row]] or None, column)
            )
        if len(firsts) > _SHOWN:
            more = f"{len(firsts) - _SHOWN:,} more cells have a fault of this kind."
            self.problems.append(Problem(more, "Mend them in the same way.", column=column))


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return write_plainly(cell)
    return "" if cell is None or cell is pd.NA or cell is pd.NaT else str(cell).strip()


def _summarise(values: Floats, group: Group, times: list[Time], *, change: bool) -> dict[str, str]:
    """`values` has a row for each person and a column for each of `times`."""
    summary = {f"n_{group}": float(len(values))}
    series = dict(zip(times, values.T, strict=True))
    if change:
        series["change"] = series["post"] - series["pre"]
    if len(values) >= 2:
        for time, column in series.items():
            summary |= {f"mean_{time}_{group}": column.mean(), f"sd_{time}_{group}": column.std(ddof=1)}
        if len(times) == 2 and np.ptp(values, axis=0).all():
            rho = np.corrcoef(series["pre"], series["post"]).item(1)
            # Two people always correlate perfectly, which says nothing.
            summary[f"rho_{group}"] = rho if abs(rho) < 1 - 1e-12 else math.nan
    return {name: write_plainly(value) for name, value in summary.items()}


def _thin(values: Floats) -> tuple[float, ...]:
    ordered = np.sort(values)
    if len(ordered) > QUANTILES:
        ordered = ordered[((np.arange(QUANTILES) + 0.5) / QUANTILES * len(ordered)).astype(int)]
    return tuple(ordered.tolist())
