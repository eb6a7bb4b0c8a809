"""The data package of a Cochrane review, which RevMan Web exports too: several CSV files in a zip."""

from collections import defaultdict
from collections.abc import Sequence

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
    squashed,
)
from metadid_core.studies import DataError, squash

#: How the names of its files end. Only the first is needed.
ROWS, SETTINGS, RISKS = "data-rows.csv", "overall-estimates-and-settings.csv", "risk-of-bias.csv"
HEADINGS = squashed(
    "Analysis group, Analysis number, Analysis name, Subgroup, Subgroup number, Applicability, Study, Study year,"
    "GIV Mean, GIV SE, Experimental mean, Experimental SD, Experimental cases, Experimental N, Control mean,"
    "Control SD, Control cases, Control N, O-E, Variance, Weight, Mean, CI start, CI end, Footnotes,"
    "Analysis group name, Data type, Log-scale data, Effect measure, Overall estimates"
)

_JUDGEMENT = "Domain (judgement):"
_HOLDS = {"oeandvariance": RATIOS, "otherdata": PROSE}


def is_export(headings: set[str]) -> bool:
    """Return whether these normalised headings belong to an analysis table of a Cochrane data package."""
    return {"analysisnumber", "analysisname"} <= headings and bool({"givse", "overallestimates"} & headings)


def from_export(
    rows: Sequence[Record], settings: Sequence[Record] = (), risks: Sequence[Record] = ()
) -> RevManReview:
    """Build a review from the data rows, analysis settings and risk-of-bias table of a Cochrane data package."""
    if not any(row["study"] for row in rows):
        cause = "This file of a Cochrane data package holds no study's results."
        raise DataError.of(
            "wrong_cochrane_file", cause, f"Use the whole zip, or the file whose name ends in {ROWS}."
        )
    described = {_number(record): record for record in settings}
    plots: dict[str, list[Record]] = {}
    for row in rows:
        plots.setdefault(_number(row), []).append(row)
    outcomes = (_outcome(key, found, described.get(key, defaultdict(str))) for key, found in plots.items())
    judged = {
        heading.removeprefix(_JUDGEMENT).strip(): {row["study"]: row[heading] for row in risks}
        for heading in (risks[0] if risks else ())
        if heading.startswith(_JUDGEMENT)
    }
    return RevManReview(tuple(outcomes), {row["study"]: row["studyyear"] for row in rows}, judged)


def _number(record: Record) -> str:
    """Return the number of a row's analysis, such as "1.2"."""
    return f"{record['analysisgroup']}.{record['analysisnumber']}"


def _outcome(number: str, rows: Sequence[Record], settings: Record) -> Outcome:
    """Build an outcome from one analysis's rows, without repeating a study in its subgroups and in the total."""
    pooled = squash(settings["overallestimates"]) != "false" and any(
        row["applicability"] != "SUBGROUP_ONLY" for row in rows
    )
    # A study whose arms lie in different subgroups is given once more, with them merged, for the total.
    merged = {row["study"] for row in rows if row["applicability"] == "OVERALL_ONLY"}
    twice = merged & {row["study"] for row in rows if row["applicability"] == "SUBGROUP_ONLY"}
    spare = "SUBGROUP_ONLY" if pooled else "OVERALL_ONLY"
    counted = any(is_entered(row["experimentalcases"]) or is_entered(row["controlcases"]) for row in rows)
    results = tuple(
        _result(row, counted=counted)
        for row in rows
        if row["study"] not in twice or row["applicability"] != spare
    )
    return Outcome(
        number,
        rows[0]["analysisname"],
        settings["analysisgroupname"] or f"comparison {rows[0]['analysisgroup']}",
        results,
        _holds(rows, results, settings),
        settings["effectmeasure"],
        pooled,
    )


def _result(row: Record, *, counted: bool) -> Result:
    """Build a study's result from a data row, reading event counts only if `counted` is true."""
    treatment, control = (
        Summary(row[f"{group}n"], row[f"{group}mean"], row[f"{group}sd"], row[f"{group}cases"] * counted)
        for group in ("experimental", "control")
    )
    return Result(
        row["study"],
        row["subgroup"],
        treatment,
        control,
        row["givmean"],
        row["givse"],
        row["footnotes"],
        added(row, HEADINGS),
        is_logarithm(row["givmean"], row["mean"]),
    )


def _holds(rows: Sequence[Record], results: Sequence[Result], settings: Record) -> str | None:
    """What the outcome holds, if it cannot be analysed. Without the file of settings, only the numbers can tell."""
    if stated := _HOLDS.get(squash(settings["datatype"])):
        return stated
    # Observed less expected events are given for Peto's method too, beside the counts themselves.
    if not any(result.has_events or result.has_means for result in results) and any(
        is_entered(row["oe"]) for row in rows
    ):
        return RATIOS
    return effects_hold(settings["effectmeasure"], results)
