"""A first plan for a sheet, from its headings and its cells."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

import pandas as pd

from metadid_core.reading import headers
from metadid_core.reading.headers import Heading, analyse
from metadid_core.reading.sheets import USE_TEMPLATE
from metadid_core.reading.unclear.outcomes import describes_rows
from metadid_core.reading.unclear.rows import is_flag
from metadid_core.studies import numbers, words
from metadid_core.studies.columns import ESTIMATES, MEANS
from metadid_core.studies.hints.splits import UNITS
from metadid_core.studies.problems import DataError, Problem
from metadid_core.studies.study import Group, Time
from pages.data.wizard import follow_up, stand_ins
from pages.data.wizard.groups import plain_groups
from pages.data.wizard.plan import INDIVIDUAL, Layout, Plan, Slot, Spread, filled, filled_down, slots, spare
from pages.data.wizard.terse import spelled_out

T = TypeVar("T")
#: What sets one arm's columns apart from the other's: a known group, or other words such as "arm1".
Tag = tuple[Group | None, tuple[str, ...]]

_UNTAGGED: Tag = (None, ())
_SAMPLE = 2_000
_ARM = r"(treatment|intervention|condition|arm|group)(name|code|id|label|type|arm1?|group)?"
_STUDY_CODE = r"(experiment|study|trial|sample)(code|id|no|number)"


def require_results(cells: pd.DataFrame) -> None:
    """Refuse a sheet that no plan could turn into studies."""
    numeric = sum(_is_numeric(cells[name].head(_SAMPLE)) for name in cells.columns)
    if numeric < 2 and not (numeric and headers.is_individual(list(cells.columns))):
        cause = "This sheet has no columns of results: the analysis needs each group's size, mean and SD."
        raise DataError([Problem(cause, f"Choose another sheet, or add the numbers. {USE_TEMPLATE}")])


def guess(cells: pd.DataFrame, layout: Layout | None = None) -> Plan:
    sample = cells.head(_SAMPLE)
    tagged = _tagged(sample)
    layout = layout or _layout(sample, tagged)
    plan = _with_study(Plan(layout, columns=_columns(sample, layout, tagged)), sample)
    if layout in ("time", "observation"):
        plan = with_time(plan, cells, _column_of(sample, words.TIME_WORDS, "time"))
    if layout not in ("comparison", "effect"):
        plan = with_group(
            plan, cells, _column_of(sample, words.GROUP_WORDS, "group") or _arm_column(sample, plan)
        )
    headed = (
        *_matching(sample, _ARM),
        *(name for name in sample.columns if headers.label_name(name) == "arm"),
    )
    arms = [name for name in headed if name != plan.group]
    directions = [name for name in sample.columns if headers.summary_name(name) == "direction"]
    plan = replace(
        plan,
        arm=None if layout in INDIVIDUAL else next(iter(arms), plan.group),
        direction=next(
            (name for name in directions if _share(sample[name], words.DIRECTION_WORDS) > 0.8), None
        ),
        randomised=next(
            (n for n in _matching(sample, "(is)?randomi[sz]ed") if _share(sample[n], words.YES_NO) == 1), None
        ),
        spread=_spread(plan),
        sides_known=layout != "comparison" or ("control", ()) in _arm_tags(tagged).values(),
    )
    plan = _with_row_columns(plan, sample)
    plan = replace(plan, stand_ins=stand_ins.guessed(plan, sample))
    extras = [name for name in spare(cells, plan) if name != plan.arm and _is_covariate(sample[name])]
    if layout == "effect":
        extras += (
            name for name in sample.columns if headers.summary_name(name) in ("design", "effect_scale")
        )
    return replace(plan, extras=tuple(dict.fromkeys(extras)))


def _with_row_columns(plan: Plan, sample: pd.DataFrame) -> Plan:
    """Follow-up, clusters and crossover. Only among our own headings is a measure sure to be no outcome."""
    if plan.layout in INDIVIDUAL:
        return plan
    left = {name: filled(sample[name], 50) for name in spare(sample, plan)}
    clusters = {
        Slot("clusters", None, parts.group): name
        for name in left
        if set((parts := analyse(name)).rest) - {"no"} in ({"clusters"}, {"cluster"})
        and (parts.statistics == ("n",) or "clusters" in parts.rest)
        and "size" not in name.casefold()
    }
    named = {headers.summary_name(name): name for name in left}
    repeats = bool(plan.study) and bool(filled_down(sample, plan).duplicated(list(plan.study)).any())
    measures = (
        name for name in left if name == "measure" or (repeats and headers.label_name(name) == "measure")
    )
    return replace(
        plan,
        measure=next(measures, None) if "study_id" in sample.columns else None,
        follow_up=follow_up.column_among(left, repeats=repeats),
        columns={**plan.columns, **{slot: clusters[slot] for slot in slots(plan.layout) if slot in clusters}},
        icc=named.get("icc"),
        crossover=named.get("crossover"),
    )


def with_group(plan: Plan, cells: pd.DataFrame, column: str | None) -> Plan:
    """Take the groups from this column. The labels that are not plain are left to be asked about."""
    values = filled(cells[column]) if column else []
    if sorted(values) == ["0", "1"] and analyse(column or "").group != "control":
        return replace(plan, group=column, groups={"0": "control", "1": "treatment"})
    return replace(plan, group=column, groups=plain_groups(values))


def with_time(plan: Plan, cells: pd.DataFrame, column: str | None) -> Plan:
    """Take the times from this column. The labels that are not plain are left to be asked about."""
    values = filled(cells[column]) if column else []
    times: dict[str, Time] = {"0": "pre", "1": "post"} if sorted(values) == ["0", "1"] else {}
    for value in values:
        if time := words.TIME_WORDS.get(words.squash(value)) or analyse(value).time:
            times[value] = time
        elif (weeks := follow_up.stated(value)) is not None:
            times[value] = "post" if weeks else "pre"
    if plan.layout in INDIVIDUAL:  # a person has one value after, so the first follow-up is proposed
        first = {time: value for value, time in reversed(times.items())}
        times = {v: time for v, time in times.items() if words.squash(v) == words.squash(first[time])}
    return replace(plan, time=column, times=times)


def unread_means(cells: pd.DataFrame, plan: Plan) -> list[str]:
    """Columns of means, each with its n and its SD, that the plan leaves out: a third arm, or another outcome."""
    return [arm["mean"] for arm in headers.arms_among(spare(cells, plan))]


def hides_cells(cells: pd.DataFrame, plan: Plan) -> bool:
    """Whether, read by its headings alone, the sheet would give up the means that the plan found for its effects."""
    named = set(map(headers.summary_name, cells.columns))
    ends = [name for slot, name in plan.columns.items() if slot.statistic == "mean" and slot.time != "pre"]
    given = any(cells[name].map(numbers.is_missing).mean() < 0.5 for name in ends)
    spread = any(slot.statistic in ("sd", "se") for slot in plan.columns) or plan.spread
    return "effect" in named and named.isdisjoint(MEANS) and given and bool(spread)


def _arm_column(sample: pd.DataFrame, plan: Plan) -> str | None:
    """Where no column plainly gives the group: one that names a control, or that tells a study's rows apart."""
    sample = filled_down(sample, plan)
    controlled = [
        name for name in sample.columns if "control" in plain_groups(filled(sample[name], 50)).values()
    ]
    described = [name for name in spare(sample, plan) if describes_rows(name) and name not in controlled]
    names = [name for name in spare(sample, plan) if name not in described]
    key = [name for name in (*plan.study, plan.time, *described) if name]
    repeats = int(sample.duplicated(key).sum()) if key else len(sample) - 1
    merits = {}
    for name in names:
        explained = repeats - int(sample.duplicated([*key, name]).sum())
        likely = name in controlled or name in _matching(sample, _ARM)
        if explained and (likely or not (plan.layout in INDIVIDUAL or _is_numeric(sample[name]))):
            merits[name] = (likely, explained)
    return max(merits, key=merits.__getitem__, default=None)


def _is_numeric(column: "pd.Series[str]") -> bool:
    cells = filled(column, 200)
    readable = (
        numbers.parse(cell) is not None or numbers.split_pair(cell) or stand_ins.limits_in(cell)
        for cell in cells
    )
    return 2 * sum(map(bool, readable)) > len(cells)


def _has_pairs(column: "pd.Series[str]") -> bool:
    return any(map(numbers.split_pair, filled(column, 200)))


def _meanings(sample: pd.DataFrame) -> dict[str, Heading]:
    """What each heading says. Those that are plain come first, and so have the first claim."""
    terse = {
        name: analyse(spelled)
        for name in sample.columns
        if (spelled := spelled_out(headers.without_unit(name))) and _is_numeric(sample[name])
    }
    # Beside mean1, n1 is of the same group, whichever that is.
    numbered = {
        parts.rest
        for name, parts in terse.items()
        if "mean" in parts.statistics and not headers.summary_name(name)
    } - {()}
    plain, guessed = {}, {}
    for name in sample.columns:
        standard, parts = headers.summary_name(name), analyse(name)
        if parts.rest and not analyse(bare := headers.without_unit(name)).rest:
            parts = analyse(bare)
        if name in terse and (terse[name].rest in numbered or (parts.rest and not standard)):
            guessed[name] = terse[name]
        elif headers.individual_name(name) == "value" and _has_pairs(sample[name]):
            guessed[name] = analyse("mean")
        elif standard and headers.numbered(name):
            guessed[name] = analyse(standard)
        else:
            plain[name] = analyse(standard) if standard else parts
    return plain | guessed


def _tagged(sample: pd.DataFrame) -> dict[Tag, dict[Slot, str]]:
    """The columns that name a statistic, gathered by the arm that they seem to belong to."""
    tagged: dict[Tag, dict[Slot, str]] = defaultdict(dict)
    # Where a change is given both in the outcome's units and in percent, the former is taken.
    meanings = _meanings(sample)
    for name in sorted(meanings, key=lambda name: analyse(name).percent):
        parts = meanings[name]
        statistics = (
            ("mean",) if _has_pairs(sample[name]) and "n" not in parts.statistics else parts.statistics
        )
        labels = filled(sample[name], 50)
        # "SE?" may head a yes or no.
        ticks = labels and all(label.isalpha() and is_flag(label) for label in labels)
        if len(statistics) == 1 and not ticks:
            slot = Slot(statistics[0], None if statistics == ("rho",) else parts.time)
            tagged[parts.group, parts.rest].setdefault(slot, name)
    return {tag: found for tag, found in tagged.items() if tag == _UNTAGGED or len(found) > 1}


def _arm_tags(tagged: Mapping[Tag, Mapping[Slot, str]]) -> dict[Group, Tag]:
    """The two fullest sets of columns. Where neither is recognised, treatment is taken to come first."""
    with_means = [
        t for t, found in tagged.items() if t != _UNTAGGED and any(s.statistic == "mean" for s in found)
    ]
    tags = sorted(with_means, key=lambda tag: -len(tagged[tag]) - bool(tag[0]))[:2]
    tags.sort(
        key=lambda tag: (
            {"treatment": 0, None: 1, "control": 2}[None if tag[1] else tag[0]],
            with_means.index(tag),
        )
    )
    if len(tags) == 2:
        return {"treatment": tags[0], "control": tags[1]}
    return {"treatment": tags[0]} if tags and tags[0][0] == "treatment" else {}


def _layout(sample: pd.DataFrame, tagged: Mapping[Tag, Mapping[Slot, str]]) -> Layout:
    plain = tagged.get(_UNTAGGED, {})
    has_times = _column_of(sample, words.TIME_WORDS, "time") is not None
    arms = _arm_tags(tagged)
    # Beside a column of groups, sets of columns such as "Pain mean" and "Sleep mean" are outcomes, not arms.
    both = (
        {*plain_groups(filled(sample[name], 50)).values()} == {"control", "treatment"}
        for name in sample.columns
    )
    if arms and not any(group for group, _ in arms.values()) and any(both):
        return "time" if has_times else "arm"
    if arms and sum(len(tagged[tag]) for tag in arms.values()) > len(plain):
        return "comparison"
    if any(slot.statistic == "mean" for slot in plain):
        return "time" if has_times and Slot("mean") in plain else "arm"
    if "effect" in map(headers.summary_name, sample.columns):
        return "effect"
    if headers.is_individual(list(sample.columns)) or len(sample) > 300:
        return "observation" if has_times else "person"
    if has_times:
        return "time" if tagged else "observation"
    # A summary takes at least an n, a mean and an SD, where a person has an id and two values.
    return (
        "comparison" if tagged or sum(_is_numeric(sample[name]) for name in sample.columns) > 4 else "person"
    )


def _columns(
    sample: pd.DataFrame, layout: Layout, tagged: Mapping[Tag, Mapping[Slot, str]]
) -> dict[Slot, str]:
    if layout in (*INDIVIDUAL, "effect"):
        name_for = headers.summary_name if layout == "effect" else headers.individual_name
        found: dict[Slot, str] = {}
        for name in sample.columns:
            role = name_for(name) or analyse(name).time or ""
            if role == "subject_id" or _is_numeric(sample[name]):
                found.setdefault(Slot(role), name)
        return {slot: found[slot] for slot in slots(layout) if slot in found}
    arms: Iterable[tuple[Group | None, Tag]] = (
        _arm_tags(tagged).items() if layout == "comparison" else [(None, _UNTAGGED)]
    )
    columns = {}
    for group, tag in arms:
        named = tagged.get(tag, {})
        if shared := tagged.get(_UNTAGGED, {}).get(Slot("rho")):
            columns[Slot("rho", None, group)] = shared
        times = {slot.time for slot in named if slot.statistic == "mean"}
        for slot, name in named.items():
            timeless = layout == "time" or slot.statistic == "rho"
            time = slot.time or (None if timeless else "change" if times == {"change"} else "post")
            if slot.time or Slot(slot.statistic, time) not in named or timeless:
                columns[Slot(slot.statistic, time, group)] = name
    return {slot: columns[slot] for slot in slots(layout) if slot in columns}


def _with_study(plan: Plan, sample: pd.DataFrame) -> Plan:
    name_for = headers.individual_name if plan.layout in INDIVIDUAL else headers.summary_name
    named = sorted(
        (n for n in sample.columns if name_for(n) == "study_id"), key=lambda n: headers.rank(n, "study_id")
    )
    if not named and plan.layout not in INDIVIDUAL:
        named = [name for name in sample.columns if not _is_numeric(sample[name])]
    if not named:
        return plan
    name = next((name for name in named if not _is_numeric(sample[name])), named[0])
    codes = sorted(_matching(sample, _STUDY_CODE), key=lambda code: -sample[code].nunique())
    if codes and sample[codes[0]].nunique() > sample[name].nunique():
        return replace(plan, study=(codes[0],), label=name)
    years = _matching(sample, "(pub|publication)?year")[:1]
    if years and sample[name].str.contains("[0-9]{4}").mean() < 0.5:
        return replace(plan, study=(name, *years))
    return replace(plan, study=(name,))


def _column_of(sample: pd.DataFrame, meanings: Mapping[str, T], role: str) -> str | None:
    """The column whose cells are most plainly of this kind, or else one whose heading says so."""
    worded = {
        name: _share(sample[name], meanings)
        for name in sample.columns
        if len({meanings.get(words.squash(cell)) for cell in filled(sample[name], 50)} - {None}) > 1
    }
    best = max(worded, key=worded.__getitem__, default=None)
    if best is not None and worded[best] > 0.5:
        return best
    return next((name for name in sample.columns if headers.individual_name(name) == role), best)


def _share(column: "pd.Series[str]", meanings: Mapping[str, T]) -> float:
    """The share of the filled cells that are among these words."""
    cells = filled(column, 50)
    known = [cell for cell in cells if words.squash(cell) in meanings]
    return float(column.isin(known).sum() / max(column.isin(cells).sum(), 1))


def _matching(sample: pd.DataFrame, pattern: str) -> list[str]:
    return [name for name in sample.columns if re.fullmatch(pattern, words.squash(name))]


def _spread(plan: Plan) -> Spread | None:
    """What headings such as "Mean (SD)" say the second number is, if they agree."""
    means: Iterable[str] = (name for slot, name in plan.columns.items() if slot.statistic == "mean")
    said = {statistic for name in means for statistic in analyse(name).statistics} - {"mean"}
    return "sd" if said == {"sd"} else "se" if said == {"se"} else None


def _is_covariate(column: "pd.Series[str]") -> bool:
    """Short, mostly filled, and not one more statistic of an arm; or else a mark on some of the rows."""
    name, cells = str(column.name), filled(column)
    technical = headers.summary_name(name) in ESTIMATES or re.search(
        r"^\.|arm\d|(?<![a-z])(ci|p|t|se|sd|id|code)(?![a-z])", name, re.I
    )
    marks = 0 < len(cells) < 3 and (all(map(is_flag, cells)) or not _is_numeric(column))
    if UNITS.fullmatch(name):  # however seldom it is filled, the rows may have to be converted by it
        return True
    return (marks and 1 < column.nunique() <= len(column) / 2) or (
        not technical
        and len(cells) > 1
        and max(map(len, cells)) <= 60
        and bool(column.isin(cells).mean() > 0.8)
    )
