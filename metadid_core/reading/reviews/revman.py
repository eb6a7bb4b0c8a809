"""RevMan 5: the review's own file, and its export of "Data and analyses"."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from metadid_core.reading.reviews.review_table import (
    PROSE,
    RATIOS,
    Outcome,
    Record,
    Result,
    RevManReview,
    Summary,
    added,
    effects_hold,
    is_entered,
    is_logarithm,
    ratio_named,
    squashed,
)
from metadid_core.studies import DataError, numbers, squash, words

HEADINGS = squashed(
    "Comparison Number, Outcome Number, Subgroup Number, Name, Data Type, Statistical Method,"
    "Effect Measure, Analysis Model, Totals, Study Confidence Interval, Total Confidence Interval,"
    "Test for subgroup differences, Swap event and non-event, Events 1, Mean 1, SD 1, Total 1,"
    "Events 2, Mean 2, SD 2, Total 2, O-E, Var, Effect Estimate, SE, CI Start, CI End, Weight,"
    "Q, P(Q), I²(Q), Tau², Z, P(Z), Qint, P(Qint), I²(Qint), df, Group Label 1, Group Label 2,"
    "Left Graph Label, Right Graph Label, Year of study, User defined order"
)
_HOLDS = {"IPD": RATIOS, "OTH": PROSE}
_JUDGEMENTS = {"YES": "Low risk", "NO": "High risk", "UNKNOWN": "Unclear risk"}


def is_review(content: bytes) -> bool:
    """Return whether the content is a RevMan 5 XML file."""
    return bool(re.match(rb"\W*<", content[:20])) and b"<COCHRANE_REVIEW" in content[:10_000]


def from_file(content: bytes) -> RevManReview:
    """Read the outcomes, study years and risk-of-bias judgements of a RevMan 5 XML file."""
    try:
        root = ElementTree.fromstring(content)
    except (ParseError, ValueError, LookupError) as error:  # among them a declared entity
        remedy = "Open it in RevMan and save it again, or export its data and analyses as CSV."
        raise DataError.of(
            "damaged_review", "This RevMan file is damaged, or was altered elsewhere.", remedy
        ) from error
    studies = {study.get("ID", ""): study for study in root.iter("STUDY")}
    names = {key: study.get("NAME", key) for key, study in studies.items()}
    outcomes = (
        _outcome(element, comparison, names)
        for comparison in root.iterfind("ANALYSES_AND_DATA/COMPARISON")
        for element in comparison
        if element.tag.endswith("_OUTCOME")
    )
    years = {names[key]: study.get("YEAR", "") for key, study in studies.items()}
    return RevManReview(tuple(outcomes), years, _risks(root, names))


def _outcome(element: Element, comparison: Element, names: Mapping[str, str]) -> Outcome:
    """Build an outcome from its XML element, including the results in its subgroups."""
    kind, measure = element.tag.removesuffix("_OUTCOME"), element.get("EFFECT_MEASURE", "")
    results = tuple(
        _result(data, names, "" if part is element else _text(part, "NAME"))
        for part in (element, *element.iterfind(f"{kind}_SUBGROUP"))
        for data in part.iterfind(f"{kind}_DATA")
    )
    # A plot of the people without the event runs the other way from the events that are stored.
    sides = _text(element, "GRAPH_LABEL_1"), _text(element, "GRAPH_LABEL_2")
    return Outcome(
        f"{comparison.get('NO', '')}.{element.get('NO', '')}",
        _text(element, "NAME"),
        _text(comparison, "NAME"),
        results,
        _HOLDS.get(kind[:3]) or effects_hold(measure, results),
        measure,
        pooled=element.get("TOTALS", "YES") == "YES",
        groups=(_text(element, "GROUP_LABEL_1"), _text(element, "GROUP_LABEL_2")),
        sides=sides[::-1] if element.get("SWAP_EVENTS") == "YES" else sides,
    )


def _result(data: Element, names: Mapping[str, str], subgroup: str) -> Result:
    """Build a study's result from its XML data element."""

    def number(name: str) -> str:
        """Return a numeric attribute as unambiguous text, or unchanged if it is not a number."""
        value = numbers.as_decimal(data.get(name, ""))
        return data.get(name, "") if math.isnan(value) else numbers.write_unambiguously(value)

    treatment, control = (
        Summary(*(number(f"{name}_{at}") for name in ("TOTAL", "MEAN", "SD", "EVENTS"))) for at in "12"
    )
    study = data.get("STUDY_ID", "")
    effect = number("ESTIMATE") or number("EFFECT_SIZE")
    logged = is_logarithm(effect, number("EFFECT_SIZE"))
    return Result(
        names.get(study, study),
        subgroup,
        treatment,
        control,
        effect,
        number("SE"),
        _text(data, "."),
        logged=logged,
    )


def _risks(root: Element, names: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """A domain may be judged once for each group of outcomes."""
    groups = {group.get("ID"): _text(group, "NAME") for group in root.iter("QUALITY_ITEM_DATA_ENTRY_GROUP")}
    risks: dict[str, dict[str, str]] = {}
    for item in root.iter("QUALITY_ITEM"):
        for entry in item.iter("QUALITY_ITEM_DATA_ENTRY"):
            domain = ", ".join(filter(None, (_text(item, "NAME"), groups.get(entry.get("GROUP_ID", "")))))
            study = names.get(entry.get("STUDY_ID", ""), "")
            risks.setdefault(domain, {})[study] = _JUDGEMENTS.get(entry.get("RESULT", ""), "")
    return risks


def _text(parent: Element, path: str) -> str:
    """Return the text of the element at `path` with whitespace collapsed, or an empty string if it is absent."""
    element = parent.find(path)
    return "" if element is None else " ".join("".join(element.itertext()).split())


def is_export(headings: set[str]) -> bool:
    """Return whether these normalised headings belong to a table exported from RevMan 5."""
    marks = {"comparisonnumber", "outcomenumber", "datatype", "effectmeasure", "statisticalmethod"}
    return len(marks & headings) > 1 and (
        "total1" in headings or {"outcomenumber", "effectestimate"} <= headings
    )


def from_export(records: Sequence[Record]) -> RevManReview:
    """The first row under each number is the title of its comparison, outcome or subgroup."""
    numbered = all(record["comparisonnumber"] and record["outcomenumber"] for record in records)
    if not (numbered and any(record["name"] for record in records)):
        cause = "This RevMan export lacks the names, or the numbers of comparisons and outcomes, of its rows."
        raise DataError.of(
            "incomplete_export", cause, "Export it again with every field ticked, or use the .rm5 file."
        )
    plots: dict[tuple[str, str], list[Record]] = {}
    for record in records:
        plots.setdefault((record["comparisonnumber"], record["outcomenumber"]), []).append(record)
    titles = {first: rows[0]["name"] for (first, second), rows in plots.items() if not is_entered(second)}
    outcomes = (
        _exported(f"{first}.{second}", titles.get(first, ""), rows)
        for (first, second), rows in plots.items()
        if is_entered(second)
    )
    years = {record["name"]: record["yearofstudy"] for record in records if is_entered(record["yearofstudy"])}
    return RevManReview(tuple(outcomes), years)


def _exported(number: str, comparison: str, rows: Sequence[Record]) -> Outcome:
    """Build an outcome from its rows in a RevMan 5 export, of which the first may be a title row."""
    title = {} if _is_study(rows[0]) else rows[0]
    kind, measure = title.get("datatype", "")[:3].upper(), title.get("effectmeasure", "")
    counted = any(is_entered(row["events1"]) or is_entered(row["events2"]) for row in rows)
    results = tuple(
        _exported_results(rows[1:] if title else rows, counted=counted, of_ratios=bool(ratio_named(measure)))
    )
    sides = title.get("leftgraphlabel", ""), title.get("rightgraphlabel", "")
    return Outcome(
        number,
        title.get("name", ""),
        comparison,
        results,
        _HOLDS.get(kind) or effects_hold(measure, results),
        measure,
        pooled=is_entered(title.get("weight", "100")),
        groups=(title.get("grouplabel1", ""), title.get("grouplabel2", "")),
        sides=sides[::-1] if words.YES_NO.get(squash(title.get("swapeventandnonevent", ""))) else sides,
    )


def _exported_results(rows: Sequence[Record], *, counted: bool, of_ratios: bool) -> Iterator[Result]:
    """Yield a result for each study row of a RevMan 5 export, labelled with its subgroup."""
    subgroups: dict[str, str] = {}
    for row in rows:
        number = row["subgroupnumber"]
        if is_entered(number) and number not in subgroups and not _is_study(row):
            subgroups[number] = row["name"]
        else:
            treatment, control = (
                Summary(row[f"total{at}"], row[f"mean{at}"], row[f"sd{at}"], row[f"events{at}"] * counted)
                for at in "12"
            )
            subgroup = subgroups.setdefault(number, "")
            logarithm = _logarithm(row) if of_ratios else ""
            effect, own = logarithm or row["effectestimate"], added(row, HEADINGS)
            yield Result(
                row["name"],
                subgroup,
                treatment,
                control,
                effect,
                row["se"],
                added=own,
                logged=bool(logarithm),
            )


def _logarithm(row: Record) -> str:
    """The logarithm of a line's effect if that is a ratio, and otherwise a blank."""
    effect, start, end = (numbers.as_decimal(row[name]) for name in ("effectestimate", "cistart", "ciend"))
    # A ratio is the geometric mean of its limits.
    is_ratio = 0 < start < effect and math.isclose(effect**2, start * end, rel_tol=0.05)
    return numbers.write_unambiguously(math.log(effect)) if is_ratio else ""


def _is_study(row: Record) -> bool:
    """For an export whose titles have been deleted: no title has an SD or an SE."""
    return is_entered(row["sd1"]) or is_entered(row["se"])
