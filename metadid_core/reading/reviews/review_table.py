"""A review as RevMan holds it, whichever file it came from, and as one table under the standard column names."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import pandas as pd

from metadid_core.studies import (
    GROUP_WORDS,
    STANDARD,
    DataError,
    Direction,
    Note,
    ScaleName,
    listed,
    numbers,
    quote,
    squash,
    tables,
    under,
    words,
)

#: A row of an export. The program's own headings are squashed, and an absent one is blank.
Record = Mapping[str, str]
#: What an outcome may hold that cannot be analysed.
RISKS, RATIOS, PROSE = "risks or differences in risk", "hazard ratios or ratios of an unknown kind", "text"
_RATIO = re.compile(r"ratio(?!n)|relative|odds|hazard|\b(log|ln)|^(peto.?)?(or|rr|hr|irr|rom)$", re.I)
_RISK = re.compile(r"risk|\brate|proportion|prevalence|^rd$", re.I)
_STANDARDISED = re.compile(r"smd|\bstd\b|standardi[sz]ed|effect size|hedges|cohen", re.I)
Verdict = Literal["final", "change", "likely change"]
_STATED = re.compile(
    r"changes?[ -](from[ -]baseline|scores?|values?|data)|\bmean changes?\b|^changes?$", re.I
)
_HINTED = re.compile(r"\bchanges?\b|\b(reduction|improvement|decrease|increase|gain) (in|from)\b", re.I)
_FINAL = re.compile(r"\bfinal\b|\bend[ -]?(point|scores?|values?)|\bpost[ -]\w+ (scores?|values?)", re.I)
_FOLLOW_UP = re.compile(
    r"(?:at |after )?(\d+(?:\.\d+)?[ -]?(?:day|week|month|year))s?'?(?: follow.?up)?", re.I
)
#: The domain of a risk-of-bias tool that judges how people were allocated.
SEQUENCE = re.compile("sequence generation|randomi[sz]ation process", re.I)
#: Names the outcome in each row whose means were read as final values, but may be changes.
MAYBE_CHANGES = "Possible changes"
_FINAL_VALUES = Note(
    "RevMan does not record whether a mean is a final value or a change from baseline. "
    "Means were read as final values, unless they are labelled as changes."
)


class Summary(NamedTuple):
    """One group's cells, as text. `events` is blank unless the outcome is dichotomous."""

    n: str = ""
    mean: str = ""
    sd: str = ""
    events: str = ""

    @property
    def entered(self) -> bool:
        """Return whether the arm has a mean or an SD that is neither missing nor zero."""
        return is_entered(self.mean) or is_entered(self.sd)


@dataclass(frozen=True)
class Result:
    """One line of a forest plot: two groups, or an effect with its standard error.

    `logged` says that the effect is a ratio's logarithm.
    `added` has the cells of any columns that the user has added to an export, by heading.
    """

    study: str
    subgroup: str = ""
    treatment: Summary = field(default_factory=Summary)
    control: Summary = field(default_factory=Summary)
    effect: str = ""
    effect_se: str = ""
    footnote: str = ""
    added: tuple[tuple[str, str], ...] = ()
    logged: bool = False

    @property
    def has_means(self) -> bool:
        return self.treatment.entered or self.control.entered

    @property
    def has_events(self) -> bool:
        return any(group.events and is_entered(group.n) for group in (self.treatment, self.control))

    @property
    def has_effect(self) -> bool:
        """Return whether the result is only an effect estimate with its SE, without means or event counts."""
        return not (self.has_means or self.has_events) and is_entered(self.effect_se)


@dataclass(frozen=True)
class Outcome:
    """One forest plot. It `holds` RISKS, RATIOS or PROSE if it cannot be analysed.

    `pooled` says that it has a total over its subgroups. `sides` are the labels under its left and right.
    """

    number: str
    name: str
    comparison: str
    results: tuple[Result, ...]
    holds: str | None = None
    measure: str = ""
    pooled: bool = True
    groups: tuple[str, str] = ("", "")
    sides: tuple[str, str] = ("", "")

    @property
    def scale(self) -> str:
        """The scale of its effects. Reviewers may name a measure freely, and then it is mostly the outcome's unit."""
        if ratio := ratio_named(self.measure):
            return f"log_{ratio}"
        return "smd" if _STANDARDISED.search(self.measure) else "absolute" if self.measure else ""

    @property
    def direction(self) -> Direction | None:
        """The labels that RevMan starts with are often left as they are, and so prove nothing."""
        left, right = (self._favoured(side) for side in self.sides)
        if {left, right} != {"treatment", "control"}:
            return None
        if left == "control":
            return "higher"
        return None if squash(self.sides[0]) in ("favoursexperimental", "favourstreatment") else "lower"

    def _favoured(self, side: str) -> str | None:
        """Return the group that an axis label of the forest plot favours, or None if that is unclear."""
        said = re.fullmatch("favou?rs?(.+)|(.+)better", squash(side))
        group = said and (said[1] or said[2])
        named = dict(zip(map(squash, self.groups), ("treatment", "control"), strict=True))
        return (named.get(group) or GROUP_WORDS.get(group)) if group else None


@dataclass(frozen=True)
class RevManReview:
    """`years` is by study, and `risks` by domain and then by study."""

    outcomes: tuple[Outcome, ...]
    years: Mapping[str, str] = field(default_factory=dict)
    risks: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


def is_entered(cell: str) -> bool:
    """RevMan writes 0 wherever nothing was typed."""
    return not numbers.is_missing(cell) and numbers.as_decimal(cell) != 0


def squashed(headings: str) -> frozenset[str]:
    """Split comma-separated headings into a set, each reduced to lower-case letters and digits."""
    return frozenset(map(squash, headings.split(",")))


def added(record: Record, known: Collection[str]) -> tuple[tuple[str, str], ...]:
    """Return the heading and value of each filled cell whose heading is not among the known ones."""
    return tuple(
        (heading, cell) for heading, cell in record.items() if heading and cell and heading not in known
    )


def is_logarithm(effect: str, shown: str) -> bool:
    """Whether an effect is the logarithm of the number that its plot shows."""
    ratio = numbers.as_decimal(shown)
    return ratio > 0 and math.isclose(numbers.as_decimal(effect), math.log(ratio), abs_tol=0.01)


def effects_hold(measure: str, results: Sequence[Result]) -> str | None:
    """What an outcome holds, if its effects are neither differences in means nor known kinds of log ratio."""
    if not (logged := [result.logged for result in results if result.has_effect]):
        return None
    if ratio_named(measure) and all(logged):
        return None
    return RATIOS if _RATIO.search(measure) or any(logged) else RISKS if _RISK.search(measure) else None


def ratio_named(measure: str) -> ScaleName | None:
    """The kind of ratio that an effect measure names, if the model has a scale for it."""
    return words.LOG_RATIO_WORDS.get("log" + re.sub("^(peto|log|ln)", "", squash(measure)))


def change_score_verdicts(outcome: Outcome, results: Sequence[Result]) -> list[Verdict]:
    """Classify each result as final values, change scores or likely change scores, by its labels and means."""
    levels = [min(_means(result)) for result in results if _is_level(result)]
    # A standardised outcome mixes instruments, whose levels cannot be compared.
    low = statistics.median(levels) / 4 if levels and outcome.scale != "smd" else 0
    small = [_is_small(result, low) for result in results]
    titled = bool(_HINTED.search(outcome.name)) and not _FINAL.search(outcome.name)
    all_stated = titled and bool(_STATED.search(outcome.name))

    def verdict(result: Result, is_small: bool) -> Verdict:
        """Classify one result by its footnote and subgroup, or else by its means and the outcome's title."""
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
    """Return whether both means exceed twice the larger SD, which suggests final values."""
    return _in_sds(result) > 2


def _is_small(result: Result, low: float) -> bool:
    """Return whether the means are negative or small enough to suggest change scores."""
    return result.has_means and (
        min(_means(result)) < 0 or _in_sds(result) < 0.5 or max(_means(result)) < low
    )


def tabulate(review: RevManReview) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """The cells and the notes."""
    left_out = list(_left_out(review.outcomes))
    usable = [outcome for outcome in review.outcomes if not outcome.holds and _entered(outcome)]
    if not usable:
        cause = " ".join(["This review has no outcome that can be analysed.", *left_out])
        raise DataError.of("no_usable_outcome", cause, "Enter its results in RevMan, or choose another file.")
    records: list[dict[str, str]] = []
    notes = list(map(Note, left_out))
    for name, outcome in _named([part for whole in usable for part in _apart(whole)]).items():
        results = _entered(outcome)
        if blank := [result.study for result in outcome.results if not _has_numbers(result)]:
            notes.append(Note(f"{under(name)} the review has no numbers for {listed(blank)}."))
        verdicts = change_score_verdicts(outcome, results)
        for result, verdict, label in zip(results, verdicts, _told_apart(results), strict=True):
            cells = _cells(result, outcome, "change" if verdict == "change" else "post")
            cells[MAYBE_CHANGES] = name if verdict == "likely change" else ""
            records.append(
                {"outcome": name, **label, **cells, **_about(result.study, review), **dict(result.added)}
            )
        if moved := [
            result.study for result, kind in zip(results, verdicts, strict=True) if kind == "change"
        ]:
            notes.append(Note(f"{under(name)} the means of {listed(moved)} are labelled as changes."))
    if any("mean_post_control" in record for record in records):
        notes.append(_FINAL_VALUES)
    table = pd.DataFrame(records, index=range(1, len(records) + 1), dtype="str").fillna("")
    order = dict.fromkeys(["study_id", "outcome", "subgroup", "arm", "follow_up", *STANDARD, *table.columns])
    return table[[name for name in order if name in table and table[name].any()]], tuple(notes)


def _left_out(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Yield one note for each reason that outcomes were left out: an unsupported data type, or no data."""
    reasons: dict[str, list[str]] = {}
    for outcome in outcomes:
        if outcome.holds or not _entered(outcome):
            reason = (
                f"holding {outcome.holds}, which are not supported" if outcome.holds else "having no data"
            )
            reasons.setdefault(reason, []).append(f"{outcome.number} {quote(outcome.name)}")
    for reason, names in reasons.items():
        yield f"Left out for {reason}: {listed(names, most=40)}."


def _has_numbers(result: Result) -> bool:
    return result.has_means or result.has_events or result.has_effect


def _entered(outcome: Outcome) -> list[Result]:
    """A result that is listed under two subgroups counts once."""
    once: dict[Result, Result] = {}
    for result in filter(_has_numbers, outcome.results):
        once.setdefault(replace(result, subgroup="", footnote="", added=()), result)
    return list(once.values())


def _apart(outcome: Outcome) -> list[Outcome]:
    """Subgroups that share studies, and that the review does not pool, are mostly other times or scales."""
    places = {(result.study, result.subgroup) for result in outcome.results}
    if outcome.pooled or len(places) == len({study for study, _ in places}):
        return [outcome]
    return [
        replace(
            outcome,
            name=": ".join(filter(None, (outcome.name, subgroup))),
            results=tuple(result for result in outcome.results if result.subgroup == subgroup),
        )
        for subgroup in dict.fromkeys(result.subgroup for result in outcome.results if _has_numbers(result))
    ]


def _named(outcomes: Sequence[Outcome]) -> dict[str, Outcome]:
    """Key the outcomes by name, adding the comparison if there are several and the number if names clash."""
    several = len({outcome.comparison for outcome in outcomes}) > 1
    names = [f"{outcome.name} ({outcome.comparison})" if several else outcome.name for outcome in outcomes]
    uses = Counter(name.casefold() for name in names)
    return {
        name if outcome.name and uses[name.casefold()] == 1 else f"{outcome.number} {name}".strip(): outcome
        for name, outcome in zip(names, outcomes, strict=True)
    }


def _told_apart(results: Sequence[Result]) -> Iterator[dict[str, str]]:
    """A subgroup that is plainly a time is a follow-up. Lines that this does not tell apart are a study's arms."""
    lines: dict[str, list[Result]] = {}
    for result in results:
        lines.setdefault(result.study, []).append(result)
    for result in results:
        own = lines[result.study]
        subgroups = [line.subgroup for line in own]
        weeks = list(map(_weeks, subgroups))
        label = {"study_id": result.study, "subgroup": result.subgroup, "follow_up": _weeks(result.subgroup)}
        if len(own) == 1 or (all(weeks) and len(set(weeks)) == len(own)):
            yield label
        elif result.subgroup and subgroups.count(result.subgroup) == 1:
            yield label | {"arm": result.subgroup}
        else:
            yield label | {"arm": f"{result.subgroup or 'Arm'} {own.index(result) + 1}"}


def _weeks(subgroup: str) -> str:
    """Return the follow-up in weeks that a subgroup's name states, or an empty string."""
    time = _FOLLOW_UP.fullmatch(subgroup)
    length = time and tables.weeks(time[1])
    return numbers.write(round(length, 1)) if length else ""


def _cells(result: Result, outcome: Outcome, time: str) -> dict[str, str]:
    """Convert a result to cells of the standard table, as an effect estimate or as each arm's statistics."""
    cells: dict[str, str] = {"direction": outcome.direction or ""}
    if result.has_effect:
        effect = {"effect": result.effect, "effect_se": result.effect_se, "effect_scale": outcome.scale}
        return cells | effect | {"design": "rct"}
    for group, (n, mean, sd, events) in {"treatment": result.treatment, "control": result.control}.items():
        cells[f"n_{group}"] = n if is_entered(n) else ""
        if result.has_events:
            cells[f"events_post_{group}"] = events
        else:
            cells |= {f"mean_{time}_{group}": mean, f"sd_{time}_{group}": sd if is_entered(sd) else ""}
    return cells


def _about(study: str, review: RevManReview) -> Mapping[str, str]:
    """Return a study's cells for randomisation, year and risk-of-bias judgements."""
    judged = {domain: risks.get(study, "") for domain, risks in review.risks.items()}
    # Only a random sequence is at low risk. Any other judgement leaves open whether there was one.
    random = any(SEQUENCE.search(domain) and risk.startswith("Low") for domain, risk in judged.items())
    return {
        "randomised": "yes" if random else "",
        "year": review.years.get(study, ""),
        **{f"Risk of bias: {domain}": risk for domain, risk in judged.items() if risk != "Not applicable"},
    }
