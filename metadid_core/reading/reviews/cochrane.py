"""The data package of a Cochrane review, which RevMan Web exports too: several CSV files in a zip."""

import math
from collections import defaultdict
from collections.abc import Sequence

from metadid_core.reading.reviews.review_table import (
    EVENTS,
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
    squashed,
)
from metadid_core.studies import DataError, numbers, squash

#: How the names of its files end. Only the first is needed.
ROWS, SETTINGS, RISKS = "data-rows.csv", "overall-estimates-and-settings.csv", "risk-of-bias.csv"
HEADINGS = squashed(
    "Analysis group, Analysis number, Analysis name, Subgroup, Subgroup number, Applicability, Study, Study year,"
    "GIV Mean, GIV SE, Experimental mean, Experimental SD, Experimental cases, Experimental N, Control mean,"
    "Control SD, Control cases, Control N, O-E, Variance, Weight, Mean, CI start, CI end, Footnotes,"
    "Analysis group name, Data type, Log-scale data, Effect measure, Overall estimates"
)

_JUDGEMENT = "Domain (judgement):"
_HOLDS = {"dichotomous": EVENTS, "oeandvariance": RATIOS, "otherdata": PROSE}


def is_export(headings: set[str]) -> bool:
    return {"analysisnumber", "analysisname"} <= headings and bool({"givse", "overallestimates"} & headings)


def from_export(
    rows: Sequence[Record], settings: Sequence[Record] = (), risks: Sequence[Record] = ()
) -> RevManReview:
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
    return f"{record['analysisgroup']}.{record['analysisnumber']}"


def _outcome(number: str, rows: Sequence[Record], settings: Record) -> Outcome:
    pooled = squash(settings["overallestimates"]) != "false" and any(
        row["applicability"] != "SUBGROUP_ONLY" for row in rows
    )
    # A study whose arms lie in different subgroups is given once more, with them merged, for the total.
    merged = {row["study"] for row in rows if row["applicability"] == "OVERALL_ONLY"}
    twice = merged & {row["study"] for row in rows if row["applicability"] == "SUBGROUP_ONLY"}
    spare = "SUBGROUP_ONLY" if pooled else "OVERALL_ONLY"
    results = tuple(
        _result(row) for row in rows if row["study"] not in twice or row["applicability"] != spare
    )
    return Outcome(
        number,
        rows[0]["analysisname"],
        settings["analysisgroupname"] or f"comparison {rows[0]['analysisgroup']}",
        results,
        None if any(result.has_means for result in results) else _holds(rows, settings),
        settings["effectmeasure"],
        pooled,
    )


def _result(row: Record) -> Result:
    treatment, control = (
        Summary(row[f"{group}n"], row[f"{group}mean"], row[f"{group}sd"])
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
    )


def _holds(rows: Sequence[Record], settings: Record) -> str | None:
    """Without the file of settings, only the numbers can tell."""
    if any(is_entered(row["experimentalcases"]) or is_entered(row["controlcases"]) for row in rows):
        return EVENTS
    if any(is_entered(row["oe"]) or _is_logarithm(row) for row in rows):
        return RATIOS
    logged = squash(settings["logscaledata"]) == "true" and "difference" not in squash(
        settings["effectmeasure"]
    )
    return _HOLDS.get(squash(settings["datatype"])) or effects_hold(settings["effectmeasure"], logged=logged)


def _is_logarithm(row: Record) -> bool:
    entered, shown = numbers.as_decimal(row["givmean"]), numbers.as_decimal(row["mean"])
    return is_entered(row["givse"]) and shown > 0 and math.isclose(entered, math.log(shown), abs_tol=0.01)
