"""A sheet of summaries becomes one record for each arm in each row, and the records are paired into comparisons."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple, TypeVar

import pandas as pd

from metadid_core.importing import statistics
from metadid_core.importing.mapping import (
    BOTH_SIZES,
    EFFECTS,
    IN_THE_MAPPING,
    RATIO_SCALES,
    RESULTS,
    ROLES,
    TABLE_LABELS,
    TOTALS,
    Assignment,
    ImportResult,
)
from metadid_core.importing.row_selection import NESTED, kept_columns, key_of, label_of
from metadid_core.importing.statistics import AS_MEDIAN, SPREADS, ArmValues, Statistics
from metadid_core.reading import spelling
from metadid_core.studies import DISPLAYS, STANDARD, listed, numbers, percents, quote, tables, words

T = TypeVar("T")
_TIMELESS = ("rho", "clusters")
_CENTRES = frozenset({*RESULTS, *EFFECTS})


@dataclass(eq=False)
class Record:
    """What one row of the sheet says about one arm.

    `name` tells it from its study's other arms. An arm that stands `beside` another in its row is compared
    with that one only. `copy` numbers the rows that nothing else tells apart.
    """

    row: int
    study: str
    outcome: str
    measure: str
    group: str
    arm: str
    name: Hashable
    follow_up: str
    time: str
    beside: Hashable
    values: ArmValues = field(default_factory=dict)
    estimates: Statistics = field(default_factory=dict)
    about: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    copy: int = 0

    @property
    def analysis(self) -> Hashable:
        """Return the key of the record's analysis: its study, outcome, measure and copy number."""
        return key_of(self.study) or self.row, key_of(self.outcome), key_of(self.measure), self.copy

    @property
    def weeks(self) -> Hashable:
        """Return the follow-up in weeks, or else its label, which is empty if the follow-up is missing."""
        length = tables.weeks(self.follow_up)
        if length and length > 0:
            return length
        return "" if numbers.is_missing(self.follow_up) else self.follow_up

    @property
    def content(self) -> Hashable:
        """Return the record's statistics as a set, so that duplicate records compare equal."""
        parts = {**self.values, "effect": self.estimates}
        return frozenset(
            (time, role, value.text) for time, own in parts.items() for role, value in own.items()
        )

    @property
    def has_results(self) -> bool:
        """Whether it has an effect, or a mean, a median or events at any time."""
        return self.has_end or not _CENTRES.isdisjoint(self.values.get("pre", ()))

    @property
    def has_end(self) -> bool:
        """Whether it has a result other than its baseline."""
        ends = [role for time, own in self.values.items() if time != "pre" for role in own]
        return not _CENTRES.isdisjoint([*ends, *self.estimates])


class PairedRows(NamedTuple):
    """One row of the table of studies, the sheet's rows that it came from, and what was done to them."""

    cells: dict[str, str]
    rows: list[int]
    notes: list[str]


class _Owner(NamedTuple):
    """Whose numbers a set of columns holds, as far as their headings say."""

    group: str
    arm: str
    outcome: str
    follow_up: str


def comparisons(
    sheet: pd.DataFrame, cells: pd.DataFrame, about: pd.DataFrame, result: ImportResult
) -> list[PairedRows]:
    """The comparisons in the selected `cells`, whose labels are in `about`.

    The whole `sheet` shows how numbers are written.
    """
    blocks = _blocks(about)
    records = list(_records(sheet, cells, about, blocks, result))
    _convert_units(records, result)
    found = [
        _comparison(treated, controls, result)
        for own in _grouped(_told_apart(records, result), lambda record: record.analysis)
        for treated, controls in _paired(own, result)
    ]
    found = [each._replace(rows=[row for first in each.rows for row in blocks[first]]) for each in found]
    accounted = {row for rows in (*(each.rows for each in found), *result.left_out.values()) for row in rows}
    unpaired = (row for row in cells.index if row not in accounted)
    result.leave_out(unpaired, "no treated arm has the same study, outcome, instrument and follow-up")
    return sorted(found, key=lambda comparison: comparison.rows[0])


def _blocks(about: pd.DataFrame) -> dict[int, dict[int, str]]:
    """The rows that are read as one, each with the statistic that it holds, by the first of them.

    A row stands alone unless a column says which statistic it holds. Then the rows with the same labels go
    together, and a statistic that comes again starts another block.
    """
    if "statistic" not in about:
        return {row: {row: ""} for row in about.index.tolist()}
    key = [name for name in ("study", "group_name", *NESTED) if name in about]
    repeat = about.groupby([*key, "statistic"]).cumcount()
    blocks = about["statistic"].groupby([*(about[name] for name in key), repeat], sort=False)
    return {int(block.index[0]): dict(zip(block.index.tolist(), block, strict=True)) for _, block in blocks}


def _column_sets(assignments: Sequence[Assignment]) -> dict[_Owner, list[int]]:
    """The assignments of each arm in a row. A baseline serves every follow-up, and an n every arm that it fits."""

    def owner(each: Assignment) -> _Owner:
        """Return the group, arm, outcome and follow-up to which an assigned column belongs."""
        group = each.group or ("treatment" if sided and ROLES[each.role].kind == "estimate" else "")
        return _Owner(group, each.arm, each.outcome, "" if each.time == "pre" else each.follow_up)

    def serves(each: Assignment, other: _Owner) -> bool:
        """Return whether an assigned column applies to the given group, arm, outcome and follow-up."""
        if each.role in (*TOTALS, "n_total", "icc", *_TIMELESS):
            return all(part in ("", theirs) for part, theirs in zip(owner(each), other, strict=True))
        return owner(each) == (other._replace(follow_up="") if each.time == "pre" else other)

    sided = any(each.group for each in assignments)
    owners: list[_Owner] = []
    for each in sorted(assignments, key=lambda each: (each.role not in _CENTRES, each.time == "pre")):
        if not any(serves(each, known) for known in owners):
            owners.append(owner(each))
    # Where two columns give the same thing, the one that says more about whose it is comes first.
    order = sorted(range(len(assignments)), key=lambda at: -sum(map(bool, owner(assignments[at]))))
    return {known: [at for at in order if serves(assignments[at], known)] for known in owners}


def _for_each_group(each: Assignment, sheet: pd.DataFrame) -> list[Assignment]:
    """A column of sizes such as "30/31" is read as two. Only its role says which group comes first."""
    if each.role not in BOTH_SIZES:
        return [each]
    parts = {cell: cell.partition("/")[::2] for cell in sheet[each.column or ""].unique()}
    return [
        each.replace(role="n", group=group, values={cell: own[at].strip() for cell, own in parts.items()})
        for at, group in enumerate(BOTH_SIZES[each.role])
    ]


def _records(
    sheet: pd.DataFrame,
    cells: pd.DataFrame,
    about: pd.DataFrame,
    blocks: Mapping[int, Mapping[int, str]],
    result: ImportResult,
) -> Iterator[Record]:
    """A record for each arm in each block of rows."""
    mapping = result.mapping
    results = (each for each in mapping.columns if ROLES[each.role].kind != "label")
    assignments = [part for each in results for part in _for_each_group(each, sheet)]
    read, style = statistics.read_statistics(sheet, assignments, result)
    flags = [(each, label_of(cells, each).to_dict()) for each in mapping.having("spread_type")]
    kept = {name: _restyled(cells[own].tolist(), style) for own, name in kept_columns(mapping).items() if own}
    sets = _column_sets(assignments)
    roles = about.columns.tolist()
    one_row_each = "group_name" not in roles and "time" not in roles
    for at, (*said, row) in enumerate(about.assign(row=about.index).to_numpy(dtype=object).tolist()):
        if row not in blocks:
            continue
        label: dict[str, str] = defaultdict(str, zip(roles, said, strict=True))
        study = label["study"] if "study" in roles else f"Study {at + 1 if one_row_each else 1}"
        described = {role: label[role] for role in (*TABLE_LABELS, "unit") if role in roles}
        described |= {name: column[at] for name, column in kept.items()}
        found = []
        for owner, members in sets.items():
            group = owner.group or label["group"] or "treatment"
            arm = ", ".join(filter(None, (label["arm"], owner.arm)))
            record = Record(
                row,
                study,
                ": ".join(filter(None, (label["outcome"], owner.outcome))),
                label["measure"],
                group,
                arm or label["group_name"],
                (key_of(label["group_name"]), key_of(arm)),
                owner.follow_up or label["follow_up"],
                label["time"],
                (row if one_row_each else key_of(label["arm"])) if "group_name" not in roles else None,
                about=dict(described),
            )
            for member, (part, statistic) in product(members, blocks[row].items()):
                own = read[member].get(part, {})
                own = {statistic if statistic and role == "mean" else role: own[role] for role in own}
                spreads = [(flag, kinds[part]) for flag, kinds in flags]
                if own:
                    _take(record, assignments[member], own, label, spreads, result)
            found.append(record)
        # A follow-up whose columns are blank is no comparison, though the baseline serves it.
        ended = {(r.group, r.name, r.outcome) for r in found if r.has_end}
        filled = [r for r in found if (r.has_end if (r.group, r.name, r.outcome) in ended else r.has_results)]
        # A row keeps one treated arm even if it is empty, so that what it lacks can be reported.
        if not any(record.group == "treatment" for record in filled):
            filled += [record for record in found if record.group == "treatment"][:1]
        yield from filled or found[:1]
        if one_row_each and len(sets) == 2:
            # A control that has only its n still reaches the table, as it was typed.
            yield from (r for r in found if r not in filled and r.values and not r.has_results)


def _take(
    record: Record,
    each: Assignment,
    own: Statistics,
    label: Mapping[str, str],
    spreads: Sequence[tuple[Assignment, str]],
    result: ImportResult,
) -> None:
    """Put one column's numbers into the record, at the time and as the kind of number that the mapping says."""
    time = each.time or label["time"] or ("" if each.role in TOTALS else "post")
    if label["value_kind"] not in ("", "post") and time in ("post", "change"):
        if time == "post":
            record.about["design"] = ""  # one that was stated for final values is not that of changes
        time = label["value_kind"]
    if time.startswith("percent"):
        record.about["change_unit"] = "percent"
    place = "" if each.role in _TIMELESS else time if time in ("", "pre", "post") else "change"
    for role, value in own.items():
        if ROLES[role].kind == "estimate":
            if role == "effect" and each.time == "fall":
                if label["effect_scale"] in ("ratio", *RATIO_SCALES):
                    cause = "A ratio cannot be reversed by its sign."
                    result.refuse("reversed_ratio", cause, "Invert it in the file.", column=each.column)
                value = value.becoming(-statistics.usable(value, result))
                record.notes.append("its effect was control minus treated, so its sign was reversed.")
            record.estimates[role] = value
            continue
        if role in ("events", "non_events", "exposure") and place == "change":
            remedy = "Set its time to before or after."
            result.refuse("change_in_events", "Events cannot be a change.", remedy, column=each.column)
            continue
        fitting = (
            kind
            for flag, kind in spreads
            if flag.group in (None, record.group) and flag.time in (None, each.time)
            if flag.column or role == "spread" or kind in AS_MEDIAN
        )
        if (kind := next(fitting, role)) in AS_MEDIAN:
            # A single number beside a median is only a width, from which no mean is estimated.
            role = "quartiles" if role in SPREADS else AS_MEDIAN[kind].get(role, role)
        elif role in SPREADS:
            role = kind
        if role == "spread":
            remedy = "Say which kind of spread holds for every row, or which column tells."
            cause = "It has not been said whether these are SDs or SEs."
            result.refuse("unknown_spread", cause, remedy, column=each.column)
        if role == "rho" and value.fault and each.column not in STANDARD:
            record.notes.append("its correlation is text, not a number, and was read as missing.")
            continue
        if role in ("mean", "median") and time.endswith("fall"):
            value = value.becoming(-statistics.usable(value, result))
            record.notes.append("falls were turned into changes, by reversing their sign.")
        if place == "change" and label["percent_sign"] == "yes" and ROLES[role].power:
            value = value._replace(text=percents.add_percent_sign(value.text))
        first = record.values.setdefault(place, {}).setdefault(role, value)
        if first.text != value.text and role not in _TIMELESS and (role != "n" or each.group):
            cause = f"The columns {quote(first.column)} and {quote(value.column)} both claim to be the same number"
            result.refuse(
                "conflicting_columns",
                f"{cause}, and they differ.",
                "Give one of them another role, group or time.",
            )


def _restyled(cells: list[str], style: numbers.DecimalStyle | None) -> list[str]:
    """A covariate whose numbers are written as the results now are, so that they keep their meaning."""
    if style is None or not (style.commas or any("," in cell for cell in cells)):
        return cells
    readings = numbers.read_column(cells, style + numbers.DecimalStyle.of(cells))
    return [
        statistics.with_point(cell, reading)
        if isinstance(reading, float) and {".", ","} & set(cell) and not numbers.is_missing(cell)
        else cell
        for cell, reading in zip(cells, readings, strict=True)
    ]


def _convert_units(records: Sequence[Record], result: ImportResult) -> None:
    """Bring each outcome's records to the unit that the mapping names. Differing units need a decision."""
    if not (assigned := result.mapping.having("unit")):
        return
    column = kept_columns(result.mapping)[assigned[0].column or ""]
    conversions = {key_of(outcome): conversion for outcome, conversion in result.mapping.units.items()}
    for own in _grouped(records, lambda record: key_of(record.outcome)):
        outcome, by_unit = own[0].outcome, _grouped(own, lambda record: spelling(record.about["unit"]))
        given = {part[0].about["unit"]: part for part in by_unit if spelling(part[0].about["unit"])}
        result.units[outcome], conversion = list(given), conversions.get(key_of(outcome))
        of = f" of {quote(outcome)}" if outcome else ""
        if conversion is None and len(given) > 1:
            remedy = f'{IN_THE_MAPPING} give units."{outcome}" a unit "to" and "factors", or {{}} to convert nothing.'
            result.refuse(
                "mixed_units", f"The rows{of} differ in unit: {listed(list(map(quote, given)))}.", remedy
            )
        if conversion is None or not conversion.to:
            continue
        factors = {spelling(unit): factor for unit, factor in conversion.factors.items()}
        for unit in (unit for unit in given if spelling(unit) != spelling(conversion.to)):
            change = f"from {quote(unit)} to {quote(conversion.to)}"
            if not (factor := factors.get(spelling(unit))):
                remedy = f'{IN_THE_MAPPING} add it to units."{outcome}".factors.'
                result.refuse("no_unit_factor", f"No factor converts the rows{of} {change}.", remedy)
                continue
            for record in given[unit]:
                _convert(record, factor, result)
                record.about[column] = conversion.to
                record.notes.append(f"its results were multiplied by {factor:.10g}, {change}.")
    for record in records if column != "unit" else ():
        del record.about["unit"]


def _convert(record: Record, factor: float, result: ImportResult) -> None:
    """Relative changes and standardised effects have no unit, and stay as they are."""
    relative = percents.UNIT_WORDS.get(words.squash(record.about.get("change_unit", "")))
    for time, own in record.values.items():
        signed = any(percents.has_percent_sign(value.text) for value in own.values())
        if time != "change" or not (relative != "outcome" if relative else signed):
            record.values[time] = statistics.scaled(own, factor, result)
    scale = words.SCALE_WORDS.get(words.squash(record.about.get("effect_scale", "")))
    if scale and DISPLAYS[scale].has_unit:
        record.estimates = statistics.scaled(record.estimates, factor, result)


def _told_apart(records: list[Record], result: ImportResult) -> list[Record]:
    """Rows with the same labels are numbered in the sheet's order, as whatever the mapping says that they are."""
    numbers_of: dict[tuple[int, str], int] = {}
    option = result.mapping.choices.get("repeated_rows", "")
    leading = [record for record in records if record.beside is None or record.group == "treatment"]
    groups = _grouped(leading, lambda r: (r.analysis, r.group, r.name, r.time, r.weeks))
    repeated = {(own[0].analysis, own[0].group) for own in groups if len(own) > 1}

    def identity(record: Record) -> Hashable:
        """Return a key that is equal for repeated records which should be counted once."""
        # Rows that are said to be distinct are all kept, but a control may be given again for each treated arm.
        shared = record.group == "control" and (
            option == "arms" or (record.analysis, "treatment") not in repeated
        )
        return record.row if option == "later" or (option and not shared) else record.content

    for alike in (own for own in groups if len(own) > 1):
        kinds = _grouped(alike, identity)
        for first, *copies in kinds:
            first.notes += (
                f"row {copy.row} of the sheet repeats an arm of row {first.row}, which was counted once."
                for copy in copies
            )
        if len(kinds) == 1:
            continue
        result.choice("repeated_rows", _repeated(alike))
        numbers_of |= {(r.row, r.outcome): number for number, kind in enumerate(kinds, 1) for r in kind}
    for record in records:
        if not (number := numbers_of.get((record.row, record.outcome))):
            continue
        if option == "measures":
            record.measure = f"{record.measure or 'Measure'} {number}"
        elif option == "studies":
            record.study = f"{record.study} ({number})"
        elif option == "arms":
            record.arm, record.name = f"{record.arm or 'Arm'} {number}", (record.name, number)
        else:
            record.copy = number
    return records


def _repeated(alike: Sequence[Record]) -> str:
    """The question about rows that nothing tells apart."""
    rows = listed([str(record.row) for record in alike])
    return (
        f"Some rows have the same study, arm, outcome and time, such as rows {rows} ({alike[0].study}). "
        "If a column tells them apart, give it that role. Otherwise, say what they are."
    )


def _paired(
    records: Sequence[Record], result: ImportResult
) -> Iterator[tuple[list[Record], list[list[Record]]]]:
    """Within one study, outcome and instrument: each treated arm at each follow-up, with its control arms."""
    arms = _grouped(records, lambda r: (r.group, r.name, r.group == "control" and r.beside))
    controls = [arm for arm in arms if arm[0].group == "control"]
    treated = [arm for arm in arms if arm[0].group == "treatment"]
    timed = any(len({record.weeks for record in arm if record.time != "pre"}) > 1 for arm in arms)
    for arm in treated:
        ends = [record for record in arm if record.time != "pre"] or arm
        for first, *_ in _grouped(ends, lambda record: timed and record.weeks):
            own = _at(arm, first.weeks) if timed else sorted(arm, key=lambda record: record.time == "pre")
            others = [part for other in controls if (part := _at(other, first.weeks) if timed else other)]
            found = [other for other in others if other[0].beside in {record.beside for record in own}]
            if first.beside is not None and first.has_results and not _any_results(found):
                found = _lent_control(first, others, result) or found
            elif not found and controls:
                first.notes.append(
                    "its study's control has no results at this follow-up, so it has no control."
                )
            elif not found and len(treated) > 1 and arm is treated[0]:
                result.warnings.append(
                    f"{first.study} has results for several treated arms with no control. "
                    "Check whether one of them is a control."
                )
            yield own, found


def _any_results(arms: Sequence[Sequence[Record]]) -> bool:
    return any(record.has_results for arm in arms for record in arm)


def _lent_control(
    treated: Record, controls: Sequence[list[Record]], result: ImportResult
) -> list[list[Record]]:
    """For an arm whose own row has no control: that of the study's other rows, if the mapping says so."""
    fitting = [arm for arm in controls if _any_results([arm]) and arm[-1].weeks == treated.weeks]
    stated = treated.estimates.keys() & set(EFFECTS) or not numbers.is_missing(
        treated.about.get("design", "")
    )
    if stated or not fitting:
        return []
    finding = f"Some arms have no control in their row, though their study has one, as in row {treated.row}."
    option = result.choice("blank_controls", finding)
    if option == "uncontrolled":
        treated.about["design"] = "pp"
    if option != "share":
        return []
    lender = max(fitting, key=lambda arm: (arm[0].row < treated.row, -abs(arm[0].row - treated.row)))
    treated.notes.append(f"it shares the control group in row {lender[0].row} of the sheet.")
    return [lender]


def _at(arm: Sequence[Record], weeks: Hashable) -> list[Record]:
    """An arm's records at one follow-up, and last its baseline, which serves every follow-up that has none."""
    ends = [record for record in arm if record.time != "pre" and record.weeks == weeks]
    baselines = [record for record in arm if record.time == "pre"]
    return ends and ends + ([record for record in baselines if record.weeks == weeks] or baselines[:1])


def _comparison(treated: list[Record], controls: list[list[Record]], result: ImportResult) -> PairedRows:
    """Build one comparison from a treated arm and its controls, deriving missing statistics where possible."""
    first, records = treated[0], [*treated, *(record for arm in controls for record in arm)]
    notes = [note for record in records for note in record.notes]
    # Beside each of several arms or rows, one control is given again.
    distinct = _grouped(
        controls, lambda arm: (first.beside is None and arm[0].name, *(r.content for r in arm))
    )
    arms = [_values(arm) for arm in (treated, *(same[0] for same in distinct))]
    estimates = {role: value for record in reversed(records) for role, value in record.estimates.items()}
    for arm in arms:
        statistics.add_totals(arm, result)
    if "n_total" in estimates:
        notes += statistics.with_sizes(arms, estimates["n_total"], result)
    for arm in arms:
        notes += statistics.with_event_counts(arm, result)
        notes += statistics.with_sds(arm, result)
        notes += statistics.with_tested_change(arm)
    if len(arms) > 2:
        finding = (
            f"Some studies have several control groups for one treated arm, such as {first.study}. "
            "If each belongs to a cohort or an instrument, give that column its role. Or leave one out."
        )
        if result.choice("several_controls", finding):
            sizes = (size.text if (size := statistics.size_at(arm, "post")) else "?" for arm in arms[1:])
            notes.append(f"{len(arms) - 1} control arms (n = {' + '.join(sizes)}) were merged into one.")
            arms[1:] = [statistics.merged(arms[1:], result)]
        elif len(copies := [record for record in treated if record.time == first.time]) > 1:
            result.findings.setdefault("repeated_rows", _repeated(copies))  # the alternative to merging
    cells = _described(records)
    for group, arm in zip(("treatment", "control"), arms, strict=False):
        cells |= statistics.arm_cells(arm, group)
    rho = arms[0].get("", {}).get("rho")
    shared = rho and any(
        each.column == rho.column and not each.group for each in result.mapping.having("rho")
    )
    if rho and shared and first.beside is not None:
        cells = {
            name: cell for name, cell in cells.items() if cell != rho.text or not name.startswith("rho_")
        }
        cells["rho"] = rho.text
    if estimates:
        effect, converted = statistics.effect_cells(estimates, cells.get("effect_scale", ""), result)
        cells, notes = cells | effect, notes + converted
    named = {"study_id": first.study, "outcome": first.outcome, "arm": first.arm, "measure": first.measure}
    follow_up = next((record.follow_up for record in records if record.time != "pre" and record.weeks), "")
    return PairedRows(
        {**cells, **named, "follow_up": follow_up},
        list(dict.fromkeys(record.row for record in records)),
        list(dict.fromkeys(notes)),
    )


def _values(arm: Sequence[Record]) -> ArmValues:
    """One arm's statistics from all its records, of which the first counts where two give the same."""
    values: ArmValues = {}
    for record in reversed(arm):
        for time, own in record.values.items():
            values.setdefault(time, {}).update(own)
    return values


def _described(records: Sequence[Record]) -> dict[str, str]:
    """A covariate is the treated arm's, or else the control's. In a standard column, a conflict must show."""
    if len({record.row for record in records}) == 1:
        return {name: cell for record in reversed(records) for name, cell in record.about.items()}
    given: dict[str, list[str]] = defaultdict(list)
    for record in records:
        for name, cell in record.about.items():
            if not numbers.is_missing(cell) or cell.casefold() in ("none", "unclear", "unknown"):
                given[name].append(cell)
    return {
        name: " / ".join(dict.fromkeys(cells)) if name in TABLE_LABELS else cells[0]
        for name, cells in given.items()
    }


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Group the items by key, in order of first appearance."""
    found: dict[Hashable, list[T]] = {}
    for item in items:
        found.setdefault(key(item), []).append(item)
    return list(found.values())
