"""The reviewers' judgements of risk of bias, read from their own columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from metadid_core.model import Analysis
from metadid_core.studies import check, squash

Risk = Literal["low", "unclear", "high"]
RISKS: tuple[Risk, ...] = ("low", "unclear", "high")
RISK_LABELS: dict[Risk, str] = {"low": "low risk", "unclear": "some concerns or unclear", "high": "high risk"}
#: The setting that lists the user's own codes for each.
CODES: dict[Risk, str] = {risk: f"{risk}_risk" for risk in RISKS}

# The words of Cochrane's tools: the first, RoB 2 and ROBINS-I.
_WORDS: dict[Risk, str] = {
    "low": "low",
    "unclear": "some|someconcerns?|unclear|moderate|medium|noinformation",
    "high": "high|veryhigh|serious|critical",
}
_SYMBOLS: dict[str, Risk] = {"+": "low", "?": "unclear", "-": "high", "−": "high", "–": "high"}
_NAMES_BIAS = re.compile(
    r"bias|(?<![a-z])rob(?![a-z])|robins|sequence.?gen|conceal|blind|masking|incomplete.?outcome|"
    r"selective.?report|randomi[sz]ation.?process|deviations?.?from|missing.?outcome|"
    r"measurement.?of.?(the.?)?outcome|reported.?result|confounding"
)
# These could head anything, so they count only beside a surer sign.
_MAY_NAME_BIAS = re.compile(r"(d|domain)\d[a-z]?|overall(judge?ment|risk)?|randomi[sz]ation|allocation")
_OVERALL = re.compile(r"(overall|rob2?|robinsi?|risk|of|bias|judge?ment|rating|total|covariate)+")


@dataclass(frozen=True)
class Domain:
    """One risk-of-bias column, with the text and the judgement (None if unknown) of each included row."""

    name: str
    cells: tuple[str, ...]
    risks: tuple[Risk | None, ...]

    @property
    def unread(self) -> list[str]:
        """The distinct entries that could not be interpreted as a judgement."""
        return sorted({cell for cell, risk in zip(self.cells, self.risks, strict=True) if cell and not risk})


def domains(analysis: Analysis) -> list[Domain]:
    """Read the risk-of-bias columns that the user chose, or else those that are recognised automatically."""
    checked, settings = check(analysis.data), analysis.settings
    own = {name: checked.cells[name] for name in checked.extra_columns}
    names = _recognised(own) if settings.risk_of_bias is None else settings.risk_of_bias
    codes = {code: risk for risk, setting in CODES.items() for code in getattr(settings, setting)}
    rows = {name: row for row, name in enumerate(checked.ids)}
    found = []
    for name in filter(own.__contains__, names):
        meanings = _meanings(own[name]) | codes
        cells = tuple(own[name][rows[study.id]] for study in analysis.studies)
        found.append(Domain(name, cells, tuple(map(meanings.get, cells))))
    return found


def deciding_domains(found: Sequence[Domain]) -> list[Domain]:
    """Return the columns that decide a study's risk: the overall judgement if there is one, otherwise all."""
    return [domain for domain in found if _OVERALL.fullmatch(squash(domain.name))] or list(found)


def high_risk(analysis: Analysis) -> list[str]:
    """Return the ids of the included rows that are at high risk of bias."""
    judged = zip(*(domain.risks for domain in deciding_domains(domains(analysis))), strict=True)
    return [study.id for study, risks in zip(analysis.studies, judged, strict=False) if "high" in risks]


def _meanings(cells: Sequence[str]) -> dict[str, Risk]:
    """Map a column's entries to risks. The symbols +, ? and - count only in a column that has nothing else."""
    values = set(cells) - {""}
    if values <= _SYMBOLS.keys():
        return dict(_SYMBOLS)
    return {
        value: risk
        for value in values
        for risk, words in _WORDS.items()
        if re.fullmatch(f"({words})(risk)?(ofbias)?", squash(value))
    }


def _recognised(columns: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the columns whose heading and entries both suggest risk of bias. A dose can be "high" too."""
    judged = {}
    for name, cells in columns.items():
        meanings, filled = _meanings(cells), list(filter(None, cells))
        if 2 * sum(cell in meanings for cell in filled) > len(filled):
            judged[name] = set(filled)
    sure = [
        name
        for name, values in judged.items()
        if _NAMES_BIAS.search(name.casefold()) or any("someconcern" in squash(value) for value in values)
    ]
    likely = [name for name in judged if name in sure or _MAY_NAME_BIAS.fullmatch(squash(name))]
    values = {value for name in likely for value in judged[name]}
    if not values & {"+", "?"}:  # dashes alone stand for blanks
        likely = [name for name in likely if not judged[name] <= _SYMBOLS.keys()]
    return likely if sure or "?" in values else []
