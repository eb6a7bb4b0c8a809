"""What a column's heading means, in our names, everyday words, or those of R's meta and metafor."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from metadid_core.studies import (
    GROUP_WORDS,
    STANDARD,
    TIME_WORDS,
    Group,
    Time,
    columns,
    squash,
    tables,
    words,
)

# Where several columns could play one part, the earlier word wins.
_STUDY = (
    "study_id, study, study name, study label, study or subgroup, studlab, slab, author year, author and year, trial,"
    "trial name, trial id, author, authors, first author, label, citation, reference, paper, article,"
    " name, id"
)
_DESIGN = "design, study design, design type, study type"
_SUMMARY = words.vocabulary(
    {
        "study_id": _STUDY,
        "design": _DESIGN,
        "effect": "effect, effect size, yi, te, es, estimate, effect estimate",
        "effect_se": "effect_se, se effect, sei, sete, se es, effect size se, se of effect",
        "effect_variance": "effect_variance, vi, effect var, var effect",
        "effect_scale": "effect_scale, effect measure",
        "trend": "trend",
        "trend_se": "trend_se, se trend",
        "randomised": "randomised, randomized, is randomised, is randomized",
        "crossover": "crossover, is crossover, crossover trial, crossover design",
        "icc": "icc, intracluster correlation, intracluster correlation coefficient",
        "change_unit": "change_unit",
        "values_confirmed": "values_confirmed",
        "direction": "direction, which way is better, direction of benefit",
        "n_treatment": "n1i, n1",
        "mean_post_treatment": "m1i, m1",
        "sd_post_treatment": "sd1i, sd1",
        "n_control": "n2i, n2",
        "mean_post_control": "m2i, m2",
        "sd_post_control": "sd2i, sd2",
        "rho": "rho, ri, pre post correlation, before after correlation, pre post r, r pre post, correlation,"
        "corr, cor, r",
    }
)
_INDIVIDUAL = words.vocabulary(
    {
        "study_id": _STUDY.removesuffix(", name, id"),
        "design": _DESIGN,
        "subject_id": "subject_id, subject, participant id, participant, patient id, patient,"
        "person id, person, individual, pid, usubjid, id",
        "group": "group, arm, condition, allocation, treatment group, treatment, treated, trt",
        "time": "time, timepoint, time point, occasion, visit, phase, period, wave",
        "value": "value, score, outcome value, measurement, response, result, y, outcome",
        "pre": "pre, before, baseline, pretest, value pre, pre value, score pre, pre score, baseline score",
        "post": "post, after, follow up, posttest, value post, post value, score post, post score, final",
        "randomised": "randomised, randomized",
        "direction": "direction",
        "values_confirmed": "values_confirmed",
    }
)
_LABELS = words.vocabulary(
    {
        "arm": "arm, arm name, arm label, study arm, trial arm, treatment arm, intervention arm",
        "measure": "measure, instrument, instrument name, measurement instrument, questionnaire",
    }
)
_NUMBERED = re.compile(r"(n|m|mean|sd?|se)([012])i?")
_FOLLOW_UP = frozenset({"followup", "fu"})
_OF_TIME = frozenset({"time", "length", "duration", "period", "of", "in", "to"})
_STATISTICS = words.vocabulary(
    {
        "n": "n, ni, size, total, number, participants, patients, subjects, sample",
        "mean": "mean, means, m, avg, average",
        "sd": "sd, std, stdev, stddev, stdv",
        "se": "se, sem, stderr",
        "rho": "rho, r, ri, cor, corr, correlation",
    }
)
_PHRASES = {
    r"standard deviation|std? dev(iation)?|\bs d\b": "sd",
    r"standard errors?|std err(or)?|\bs e( m)?\b": "se",
    r"usual care|waiting list": "control",
    r"follow up": "post",
    r"change from baseline": "change",
    r"pre post|before after": "",
    r"\b(pre|post) test\b": r"\1",
}
# In "Mean pre-treatment" the last word is part of the time, but in "mean_pre_treatment" it is the group.
_WHEN = re.compile(r"(?<![\w-])(pre|post)-(?:treatment|intervention)(?![\w-])", re.IGNORECASE)
_FILLERS = frozenset({"of", "the", "in", "at", "for", "group", "arm", "score", "scores", "value"})
_PERCENT = re.compile(
    r"%(?![ _]*(?:ci|confidence))|(?<![a-z])(per ?cent(age)?|pct|perc|relative)(?![a-z])", re.IGNORECASE
)
#: Words for a change that do not say whether a positive number is a rise.
FALL = re.compile(r"reduc|decreas|improv|declin|(?<![a-z])(loss|lost|fall|drop)(?![a-z])", re.IGNORECASE)
# Brackets that make a result a fall or a median hold no mere unit.
_UNIT = re.compile(rf"\s*[(\[](?!.*(?:{FALL.pattern}|median|iqr))[^()\[\]]*[)\]]\s*$", re.IGNORECASE)


@dataclass(frozen=True)
class ParsedHeading:
    """The statistics, time and group that a heading names, and its words that name none of them."""

    statistics: tuple[str, ...]
    time: Time | None
    group: Group | None
    rest: tuple[str, ...]
    percent: bool = False


@lru_cache(maxsize=4_000)
def analyse(heading: str) -> ParsedHeading:
    """Parse a column heading into the statistics, time point and group that it names, and its other words."""
    heading = _WHEN.sub(r"\1", heading[:200])
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=^N)(?=[A-Z]{2})", " ", heading)
    text = " ".join(re.findall(r"[^\W_]+", _PERCENT.sub(" ", spaced).casefold()))
    for phrase, word in _PHRASES.items():
        text = re.sub(phrase, word, text)
    words = [word for word in text.split() if word not in _FILLERS]
    percent = bool(_PERCENT.search(spaced))
    times = {TIME_WORDS[word] for word in words if word in TIME_WORDS}
    groups = {GROUP_WORDS[word] for word in words if word in GROUP_WORDS}
    if len(times) > 1 or len(groups) > 1:
        return ParsedHeading((), None, None, tuple(words), percent)
    return ParsedHeading(
        statistics=tuple(dict.fromkeys(_STATISTICS[word] for word in words if word in _STATISTICS)),
        time=next(iter(times), None),
        group=next(iter(groups), None),
        rest=tuple(w for w in words if not (w in _STATISTICS or w in TIME_WORDS or w in GROUP_WORDS)),
        percent=percent,
    )


def without_unit(heading: str) -> str:
    """Remove the unit of measurement from a heading, unless the heading is marked as a covariate."""
    return heading if columns.is_covariate(heading) else _UNIT.sub("", heading[:200])


@lru_cache(maxsize=4_000)
def summary_name(heading: str) -> str | None:
    """The standard name for a summary table's heading, if all of it but a bracketed unit is understood."""
    if heading in STANDARD:
        return heading
    if {"sd", "se"} <= set(analyse(heading).statistics):
        return None
    return _summary_name(heading) or _summary_name(without_unit(heading))


def numbered(heading: str) -> tuple[str, str] | None:
    """The statistic and the number of a heading such as sd1, which does not say whose it is."""
    found = _NUMBERED.fullmatch(squash(without_unit(heading)))
    return found and (_STATISTICS.get(found[1], "sd"), found[2])


def individual_name(heading: str) -> str | None:
    """Return the standard name for a heading of individual participant data, or None if it is not recognised."""
    return _INDIVIDUAL.get(squash(heading)) or _INDIVIDUAL.get(squash(without_unit(heading)))


@lru_cache(maxsize=4_000)
def label_name(heading: str) -> str | None:
    """Which of the columns that tell a study's rows apart this one is, if any."""
    rest = [word for word in words_of(heading) if word not in tables.TIME_UNITS and word not in _OF_TIME]
    return "follow_up" if "".join(rest) in _FOLLOW_UP else _LABELS.get(squash(heading))


def time_unit(heading: str) -> str | None:
    """Return the unit of time that a heading names, if any."""
    return next((tables.TIME_UNITS[word] for word in words_of(heading) if word in tables.TIME_UNITS), None)


def words_of(heading: str) -> list[str]:
    """The words of a heading, in lower case."""
    return re.findall(r"[^\W_]+|%", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:200]).casefold())


def is_individual(headings: Sequence[str]) -> bool:
    """Whether a table holds people's own values rather than summaries of them."""
    if any(
        re.match("(mean|sd|se|n|events)_|effect(_ratio)?$", summary_name(heading) or "")
        for heading in headings
    ):
        return False
    if any({"sd", "se"} & set(analyse(heading).statistics) for heading in headings):
        return False
    names = set(map(individual_name, headings))
    return {"time", "value"} <= names or {"pre", "post"} <= names or {"subject_id", "group", "value"} <= names


def rank(heading: str, name: str) -> int:
    """Lower for the heading with the better claim to a standard name."""
    if numbered(heading):
        return len(_SUMMARY) + 2
    if analyse(heading).percent:
        return len(_SUMMARY) + 1
    if squash(heading) == squash(name):
        return -1
    known = _SUMMARY if _SUMMARY.get(squash(heading)) == name else _INDIVIDUAL
    words = [word for word, meaning in known.items() if meaning == name]
    return words.index(squash(heading)) if squash(heading) in words else len(_SUMMARY)


def familiar(heading: str) -> bool:
    """Whether a cell reads like a column heading, which is how the header row is found."""
    if len(heading) > 80 or not any(map(str.isalpha, heading)):
        return False
    return bool(summary_name(heading) or individual_name(heading) or analyse(heading).statistics)


def _summary_name(heading: str) -> str | None:
    """Return the standard name for a heading of summary data, or None if it is not recognised."""
    if known := _SUMMARY.get(squash(heading)):
        return known
    parts = analyse(heading)
    if parts.rest == ("clusters",) and parts.group and parts.statistics in ((), ("n",)):
        return f"clusters_{parts.group}"
    if parts.rest or parts.group is None or len(parts.statistics) != 1:
        return None
    (statistic,) = parts.statistics
    if statistic in ("n", "rho"):
        return f"{statistic}_{parts.group}" if parts.time in (None, "post") and not parts.percent else None
    # With no time named, as in meta's `mean.e`, the values are those at the end of the study.
    return f"{statistic}_{parts.time or 'post'}_{parts.group}"
