"""RevMan has one place for a mean, be it a final value or a change from baseline. Titles and numbers hint which.

Only a label makes a mean a change. A likely change is read as a final value until the user says otherwise.
A mean difference is the same either way. A percentage of the control's mean, or a standardised difference, is not.
"""

import re
import statistics
from collections.abc import Sequence
from typing import Literal

from metadid_core.reading.reviews.review import Outcome, Result
from metadid_core.studies import numbers

Verdict = Literal["final", "change", "likely change"]

_STATED = re.compile(
    r"changes?[ -](from[ -]baseline|scores?|values?|data)|\bmean changes?\b|^changes?$", re.I
)
_HINTED = re.compile(r"\bchanges?\b|\b(reduction|improvement|decrease|increase|gain) (in|from)\b", re.I)
_FINAL = re.compile(r"\bfinal\b|\bend[ -]?(point|scores?|values?)|\bpost[ -]\w+ (scores?|values?)", re.I)


def verdicts(outcome: Outcome, results: Sequence[Result]) -> list[Verdict]:
    levels = [min(_means(result)) for result in results if _is_level(result)]
    # A standardised outcome mixes instruments, whose levels cannot be compared.
    low = statistics.median(levels) / 4 if levels and outcome.scale != "smd" else 0
    small = [_is_small(result, low) for result in results]
    titled = bool(_HINTED.search(outcome.name)) and not _FINAL.search(outcome.name)
    all_stated = titled and bool(_STATED.search(outcome.name))

    def verdict(result: Result, is_small: bool) -> Verdict:
        if not result.has_means:
            return "final"
        # A footnote is prose, which may mention changes for any reason. Only the bare phrase is a label.
        if _STATED.search(result.footnote) and not _STATED.fullmatch(result.footnote.strip(" .")):
            return "likely change"
        for label in (result.footnote, result.subgroup):
            if bool(_STATED.search(label)) != bool(_FINAL.search(label)):
                return "change" if _STATED.search(label) else "final"
        if _is_level(result) and not is_small and (any(small) or not titled):
            return "final"
        if all_stated:
            return "change"
        return "likely change" if is_small or titled or 2 * sum(small) > len(small) else "final"

    return list(map(verdict, results, small))


def _means(result: Result) -> list[float]:
    return [numbers.as_decimal(group.mean) for group in (result.treatment, result.control)]


def _in_sds(result: Result) -> float:
    """How far the lower mean lies above zero; NaN if a number is missing."""
    sd = max(numbers.as_decimal(group.sd) for group in (result.treatment, result.control))
    return min(_means(result)) / sd if sd > 0 else float("nan")


def _is_level(result: Result) -> bool:
    return _in_sds(result) > 2


def _is_small(result: Result, low: float) -> bool:
    return result.has_means and (
        min(_means(result)) < 0 or _in_sds(result) < 0.5 or max(_means(result)) < low
    )
