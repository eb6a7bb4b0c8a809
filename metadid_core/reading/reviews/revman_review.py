"""A review as RevMan holds it, whichever of its files it came from."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from metadid_core.studies import GROUP_WORDS, Direction, ScaleName, numbers, squash

#: A row of an export. The program's own headings are squashed, and an absent one is blank.
Record = Mapping[str, str]

EVENTS, RATIOS, PROSE = "event counts", "ratios", "text"
_RATIO = re.compile(r"ratio(?!n)|relative|odds|hazard|\b(log|ln)|^(peto.?)?(or|rr|hr|irr|rom)$", re.I)
_RISK = re.compile(r"risk|\brate|proportion|prevalence|^rd$", re.I)
_STANDARDISED = re.compile(r"smd|\bstd\b|standardi[sz]ed|effect size|hedges|cohen", re.I)


class Summary(NamedTuple):
    """One group's cells, as text."""

    n: str = ""
    mean: str = ""
    sd: str = ""

    @property
    def entered(self) -> bool:
        return is_entered(self.mean) or is_entered(self.sd)


@dataclass(frozen=True)
class Result:
    """One line of a forest plot: two groups, or an effect with its standard error.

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

    @property
    def has_means(self) -> bool:
        return self.treatment.entered or self.control.entered

    @property
    def has_effect(self) -> bool:
        return not self.has_means and is_entered(self.effect_se)


@dataclass(frozen=True)
class Outcome:
    """One forest plot. It `holds` EVENTS, RATIOS or PROSE if it holds no differences in means.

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
    def scale(self) -> ScaleName | None:
        """Reviewers may name a measure freely, and then it is mostly the outcome's unit."""
        return "smd" if _STANDARDISED.search(self.measure) else "absolute" if self.measure else None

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
    return frozenset(map(squash, headings.split(",")))


def added(record: Record, known: Collection[str]) -> tuple[tuple[str, str], ...]:
    return tuple(
        (heading, cell) for heading, cell in record.items() if heading and cell and heading not in known
    )


def effects_hold(measure: str, *, logged: bool = False) -> str | None:
    """What an outcome of effects and standard errors holds, unless it is differences in means."""
    return RATIOS if _RATIO.search(measure) or logged else EVENTS if _RISK.search(measure) else None
