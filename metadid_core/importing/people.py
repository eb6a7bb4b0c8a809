"""People's own values become one row of summaries for each treated arm and follow-up.

Nothing about one participant may reach the table or its notes, since those are saved and exported.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd

from metadid_core.importing.mapping import ImportResult
from metadid_core.importing.row_selection import kept_columns, key_of
from metadid_core.importing.statistics import UNCLEAR_NUMBER
from metadid_core.importing.summaries import PairedRows
from metadid_core.model import Flags, Floats
from metadid_core.studies import (
    DESIGNS,
    GROUPS,
    OBSERVED_CELLS,
    STANDARD,
    DataError,
    Design,
    Group,
    Sample,
    limits,
    numbers,
    quote,
    rows,
    tables,
    words,
)

Ints = npt.NDArray[np.intp]

QUANTILES = 200
_SHOWN = 20
_KEYS = ["study", "outcome", "measure", "group", "group_name", "arm", "time", "follow_up"]


class _Values(NamedTuple):
    """Some people's values at one time, with each one's number and position among the rows."""

    people: Ints
    values: Floats
    rows: Ints


#: An arm's values by time and follow-up.
_Arm = dict[tuple[str, str], _Values]


def comparisons(
    cells: pd.DataFrame, about: pd.DataFrame, result: ImportResult
) -> list[tuple[PairedRows, list[Sample]]]:
    """Each comparison among the selected `cells`, whose labels are in `about`, with its quantiles."""
    if len(cells) > limits.MAX_INDIVIDUAL_ROWS:
        raise DataError([limits.TOO_MANY_ROWS])
    about = about.assign(**{name: "" for name in _KEYS if name not in about})
    if "study" not in {each.role for each in result.mapping.columns}:
        about["study"] = about["study"].mask(about["study"] == "", "Study 1")
    kinds = about.groupby(_KEYS, sort=False).ngroup().to_numpy()
    order = np.argsort(kinds, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1)
    if len(parts) > limits.MAX_SUMMARY_ROWS:
        raise DataError([limits.TOO_MANY_STUDIES])
    firsts = about[_KEYS].iloc[[part[0] for part in parts]].to_numpy().tolist()
    keys = np.array(["\n".join(map(key_of, first[:3])) for first in firsts], dtype=object)
    analyses, _ = pd.factorize(keys)
    columns = _read_values(cells, about, analyses[kinds], result)
    described = _described(cells, about, analyses[kinds], result)
    people = _people(about)

    found: dict[tuple[int, str], dict[tuple[str, str], _Arm]] = defaultdict(lambda: defaultdict(dict))
    names: dict[tuple[int, str], dict[str, str]] = {}
    for each, values in zip(result.mapping.having("value"), columns, strict=True):
        for part, first, analysis in zip(parts, firsts, analyses.tolist(), strict=True):
            study, outcome, measure, group, group_name, arm, time, follow_up = first
            time, group = each.time or time or "post", each.group or group or "treatment"
            outcome = ": ".join(filter(None, (outcome, each.outcome)))
            names.setdefault(
                (analysis, each.outcome), {"study_id": study, "outcome": outcome, "measure": measure}
            )
            arms, name = found[analysis, each.outcome], each.arm or arm or group_name
            alike = (key for key in arms if key[0] == group and key_of(key[1]) == key_of(name))
            own = arms[next(alike, (group, name))]
            (length,) = tables.normalise_labels("follow_up", [each.follow_up or follow_up])
            when, new = (time, "" if time == "pre" else length), _Values(people[part], values[part], part)
            if when in own:
                joined = [np.concatenate(arrays) for arrays in zip(own[when], new, strict=True)]
                new = _Values._make(joined)
            own[when] = new
    treated: dict[str, set[str]] = defaultdict(set)
    for key, arms in found.items():
        treated[names[key]["study_id"]] |= {key_of(name) for group, name in arms if group == "treatment"}
    for key in found:
        if len(treated[names[key]["study_id"]]) == 1:
            names[key]["arm"] = next((name for group, name in found[key] if group == "treatment"), "")
    return [
        comparison
        for key, arms in found.items()
        for comparison in _compared(arms, names[key] | described[key[0]], cells.index, result)
    ]


def _people(about: pd.DataFrame) -> Ints:
    """A number for each person. Without an id, each row is another person."""
    positions = np.arange(len(about))
    if "person" not in about:
        return positions
    return np.where(about["person"] == "", -1 - positions, pd.factorize(about["person"])[0])


def _read_values(cells: pd.DataFrame, about: pd.DataFrame, studies: Ints, result: ImportResult) -> Floats:
    """A row of numbers for each column of values, with NaN where one is missing.

    It also records in `result` the faulty cells, and any questions about words, decimal marks and missing-value codes.
    """
    names = [each.column or "" for each in result.mapping.having("value")]
    texts = {name: cells[name] for name in names if not pd.api.types.is_numeric_dtype(cells[name])}
    style = sum(map(bulk_style, texts.values()), numbers.DecimalStyle())
    if mark := result.mapping.choices.get("decimal_mark"):
        style = {".": numbers.DecimalStyle(points=1), ",": numbers.DecimalStyle(commas=1)}.get(mark, style)
    columns = []
    for name in names:
        if name in texts:
            values, unread = read_values(texts[name], style)
        else:
            values = cells[name].to_numpy(dtype=float, na_value=np.nan)
            unread = np.abs(values) > rows.LARGEST
        faulty = cells[name][unread].astype("str")
        worded = faulty.str.contains(r"^[^\d\s<>≤≥]{2}")
        if worded.any():
            finding = f"Row {faulty.index[worded][0]} has {quote(faulty[worded].iloc[0])} in place of a person's value"
            if result.choice("words", f"{finding}, and {worded.sum():,} cells of that column have words."):
                result.notes.append("Words in place of a person's value were read as a missing value.")
        for row, text in faulty[~worded].head(_SHOWN).items():
            alone = numbers.parse(text)
            if isinstance(alone, numbers.Ambiguous):
                result.findings["decimal_mark"] = UNCLEAR_NUMBER.format(quote(text))
            cause = numbers.explain(text, alone if isinstance(alone, numbers.Ambiguous) else None)[0]
            result.refuse_cell(int(str(row)), name, cause)
        columns.append(np.where(unread, np.nan, values))
    return _without_codes(np.array(columns), about, studies, result)


def _without_codes(values: Floats, about: pd.DataFrame, studies: Ints, result: ImportResult) -> Floats:
    """A code such as 999, or a zero, is doubted only where it lies far from the rest of its study."""
    coded = np.isin(values, [*numbers.MISSING_VALUE_CODES, 0])
    if "values_confirmed" in about:
        yes = [cell for cell in about["values_confirmed"].unique() if words.YES_NO.get(words.squash(cell))]
        coded &= ~about["values_confirmed"].isin(yes).to_numpy()
    study = np.broadcast_to(studies, values.shape)
    if not coded.any():
        return values
    others = pd.Series(values[~coded]).groupby(study[~coded]).agg(["min", "max", "std"])
    ranges = others.reindex(range(studies.max() + 1)).to_numpy()
    for code in np.unique(values[coded]).tolist():
        found = coded & (values == code)
        odd = [
            at
            for at in np.unique(study[found])
            if (
                numbers.stands_out(code, *ranges[at], floor=True)
                if code
                else ranges[at][0] > 2 * ranges[at][2]
            )
        ]
        if not (found := found & np.isin(study, odd)).any():
            continue
        finding = (
            f"The value {code:g} is far from the rest of its study, as in row {about.index[found.any(axis=0)][0]}, "
            f"and may stand for a missing value ({found.sum():,} in all)."
        )
        if result.choice("codes" if code else "zeros", finding) == "missing":
            result.notes.append(f"The code {code:g} was read as a missing value ({found.sum():,} in all).")
            values = np.where(found, np.nan, values)
    return values


def _described(
    cells: pd.DataFrame, about: pd.DataFrame, studies: Ints, result: ImportResult
) -> list[dict[str, str]]:
    """Each study's design and covariates. A column that is not the same for everyone in a study is about people.

    A value that is typed once for a study cannot be told from a remark on one person, so only a standard column
    may be partly blank.
    """
    columns = {name: about[name] for name in about.columns if name in STANDARD and name != "values_confirmed"}
    columns |= {name: cells[column] for column, name in kept_columns(result.mapping).items() if column}
    described: list[dict[str, str]] = [{} for _ in range(studies.max() + 1)]
    personal = []
    for name, column in columns.items():
        codes, distinct = pd.factorize(column)
        texts: list[str] = distinct.tolist() if len(distinct) <= 20 * len(described) else []
        if name == "design":
            texts = [words.DESIGN_WORDS.get(words.squash(text), text) for text in texts]
        found: dict[int, set[str]] = defaultdict(set)
        for pair in pd.unique(studies * len(texts) + codes).tolist() if texts else ():
            text = texts[pair % len(texts)]
            found[pair // len(texts)].add("" if numbers.is_missing(text) and text != "none" else text)
        if name in STANDARD:
            found = {study: own - {""} for study, own in found.items()}
        if not texts or any(len(own) > 1 for own in found.values()):
            if name in STANDARD:
                result.refuse(
                    "differs_within_study",
                    "This differs between the rows of one study.",
                    "Give each study one value.",
                    column=name,
                )
            personal.append(name)
            continue
        for study, own in found.items():
            described[study][name] = next(iter(own), "")
    if personal:
        reason = "Columns that are not the same for everyone in a study describe people, and were set aside"
        result.notes.append(f"{reason}: {', '.join(personal)}. To keep one, fill it in for everyone.")
    return described


def _compared(
    arms: Mapping[tuple[str, str], _Arm],
    described: Mapping[str, str],
    index: "pd.Index[int]",
    result: ImportResult,
) -> Iterator[tuple[PairedRows, list[Sample]]]:
    """Summarise participant data as one comparison with the merged controls per treated arm and follow-up."""
    study = described["study_id"]
    for values in (values for arm in arms.values() for values in arm.values()):
        _, firsts = np.unique(values.people, return_index=True)
        if len(again := np.delete(values.rows, firsts)):
            cause = f"Row {index[again[0]]}: this person has two values at the same time."
            remedy = "Keep one value for each person and time, or give different people different ids."
            result.refuse("repeated_person", cause, remedy, study)
            return
    controls = [arm for (group, _), arm in arms.items() if group == "control"]
    treated = {name: arm for (group, name), arm in arms.items() if group == "treatment"}
    notes = []
    if len(controls) > 1 and result.choice("several_controls", f"{study} has several control groups."):
        notes.append(f"{len(controls)} control arms were merged into one.")
    if not treated:
        rows = {row for arm in controls for values in arm.values() for row in index[values.rows]}
        result.leave_out(rows, "nobody in the same study and outcome was treated")
    for name, arm in (treated or {"": {}}).items():
        follow_ups = dict.fromkeys(when for own in (arm, *controls) for time, when in own if time != "pre")
        for follow_up in follow_ups or [""]:
            tables = {"treatment": _by_person([arm], follow_up), "control": _by_person(controls, follow_up)}
            if len(follow_ups) > 1 and np.isnan(tables["treatment"][:, 1:]).all():
                result.warnings.append(
                    f"{study}: an arm has no values at {follow_up}, and gives no row for it."
                )
                continue
            cells, samples, remarks = _summarised(tables, described, result)  # type: ignore[arg-type]
            if any(time.startswith("percent") for time, _ in arm):
                cells["change_unit"] = "percent"
            # Whatever describes a study of one person describes that person.
            alone = sum(map(len, tables.values())) < 2
            shared = {"study_id": study, "outcome": described["outcome"]} if alone else described
            named = {
                "arm": name if len(treated) > 1 or result.mapping.having("arm") else described.get("arm", "")
            }
            cells = {**shared, **named, "follow_up": follow_up, **cells}
            yield PairedRows(cells, [], [*notes, *remarks]), samples


def _by_person(arms: Sequence[_Arm], follow_up: str) -> Floats:
    """Shape (people, 3): each one's value before, value after and change, with NaN where there is none."""
    tables = [np.empty((0, 3))]
    for arm in arms:
        own = {time: values for (time, when), values in arm.items() if time == "pre" or when == follow_up}
        everyone = np.unique(
            np.concatenate([values.people for values in own.values()] or [np.empty(0, np.intp)])
        )
        tables.append(table := np.full((len(everyone), 3), np.nan))
        for time, values in own.items():
            signed = -values.values if time.endswith("fall") else values.values
            table[np.searchsorted(everyone, values.people), {"pre": 0, "post": 1}.get(time, 2)] = signed
    return np.concatenate(tables)


def _summarised(
    tables: Mapping[Group, Floats], described: Mapping[str, str], result: ImportResult
) -> tuple[dict[str, str], list[Sample], list[str]]:
    """The cells of the stated design, or of the fullest that the values allow, from the people who have them all."""
    places = {"pre": 0, "post": 1, "change": 2}
    seen = {(g, time) for g in GROUPS for time, at in places.items() if not np.isnan(tables[g][:, at]).all()}
    fullest: Design = next((design for design, cells in OBSERVED_CELLS.items() if seen >= set(cells)), "did")
    stated = words.DESIGN_WORDS.get(words.squash(described.get("design", "")))
    design: Design = next((known for known in OBSERVED_CELLS if known == stated), fullest)
    derived = DESIGNS[design].has_change_scores and not seen >= set(OBSERVED_CELLS[design])
    needed = OBSERVED_CELLS["did" if derived else design]
    numbers_of: dict[str, float] = {}
    samples, notes, incomplete = [], [], 0
    for group in dict.fromkeys(group for group, _ in needed):
        times = [time for own, time in needed if own == group]
        values = tables[group][:, [places[time] for time in times]]
        complete = values[~np.isnan(values).any(axis=1)]
        incomplete += len(values) - len(complete)
        if len(times) == 2 and not len(complete) and {(group, time) for time in times} <= seen:
            remedy = "Give each person the same id at both times, in a column of participants."
            result.refuse(
                "no_pairs", "Nobody has both a pre and a post value.", remedy, described["study_id"]
            )
        numbers_of[f"n_{group}"] = len(complete)
        if len(complete) < 2:
            continue
        series = dict(zip(times, complete.T, strict=True))
        samples += [Sample("", group, at, _thinned(own)) for at, own in series.items() if at != "change"]
        if derived:
            series["change"] = series["post"] - series["pre"]
        for time, own in series.items():
            numbers_of |= {f"mean_{time}_{group}": own.mean(), f"sd_{time}_{group}": own.std(ddof=1)}
        if len(times) == 2 and np.ptp(complete, axis=0).all():
            rho = np.corrcoef(series["pre"], series["post"]).item(1)
            # Two people always correlate perfectly, which says nothing.
            numbers_of[f"rho_{group}"] = rho if abs(rho) < 1 - 1e-12 else math.nan
    if incomplete:
        who = "1 person was" if incomplete == 1 else f"{incomplete:,} people were"
        notes.append(f"{who} left out for lacking a value that the design needs.")
    if unused := ", ".join(f"{group} {time}" for group, time in sorted(seen - set(needed))):
        notes.append(f"as a {design} study, it leaves some values unused ({unused}).")
    return {name: numbers.write_unambiguously(value) for name, value in numbers_of.items()}, samples, notes


def _thinned(values: Floats) -> tuple[float, ...]:
    """Sort the values, and reduce them to `QUANTILES` evenly spaced quantiles if there are more than that."""
    ordered = np.sort(values)
    if len(ordered) > QUANTILES:
        ordered = ordered[((np.arange(QUANTILES) + 0.5) / QUANTILES * len(ordered)).astype(int)]
    return tuple(ordered.tolist())


def read_values(column: "pd.Series[str]", style: numbers.DecimalStyle) -> tuple[Floats, Flags]:
    """A long column of text as numbers, and which cells could not be read.

    There may be millions, so plain decimals are converted in bulk.
    """
    comma = style.commas > style.points
    plain = column.str.fullmatch(
        _plain("," if comma else ".", unless_two_ways=not (comma or style.points > style.commas))
    )
    values = np.full(len(column), np.nan)
    values[plain.to_numpy()] = column[plain].str.replace(",", ".").astype("float64[pyarrow]")
    codes, cells = pd.factorize(column[~plain])
    largest = float(np.nanmax(np.abs(values), initial=0)) or math.inf
    alone = map(numbers.parse, cells)
    readings = [style.settle(r, largest=largest) if isinstance(r, numbers.Ambiguous) else r for r in alone]
    values[~plain.to_numpy()] = np.array([r if isinstance(r, float) else np.inf for r in readings])[codes]
    unread = np.abs(values) > rows.LARGEST
    return np.where(unread, np.nan, values), unread


def bulk_style(column: "pd.Series[str]") -> numbers.DecimalStyle:
    """As `Style.of`, with the plainest cells counted in bulk."""
    two_ways = column.str.fullmatch(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
    points = column.str.fullmatch(r"-?[0-9]+\.[0-9]+") & ~two_ways
    commas = column.str.fullmatch(r"-?[0-9]+,[0-9]+") & ~two_ways
    others = column[~(two_ways | points | commas)]
    return numbers.DecimalStyle(int(points.sum()), int(commas.sum())) + numbers.DecimalStyle.of(
        others.unique()
    )


def _plain(mark: str, *, unless_two_ways: bool) -> str:
    """Return a regex for plain numbers with this decimal mark, optionally excluding those with three decimals."""
    decimals = "(?:[0-9]{1,2}|[0-9]{4,40})" if unless_two_ways else "[0-9]{1,40}"
    return f"-?[0-9]{{1,40}}(?:[{mark}]{decimals})?"
