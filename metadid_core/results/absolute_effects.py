"""The absolute effect and the number needed to treat, which a pooled ratio gives at one risk or rate."""

import math
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from decimal import Decimal
from statistics import median
from typing import Any

import numpy as np

from metadid_core.model import Analysis, Estimate, EventScale, Settings
from metadid_core.studies import Comparison, Direction, by_study
from metadid_core.wording import Units, rounded

PER = 1000


@dataclass(frozen=True)
class AbsoluteEffect:
    """The risk or rate without treatment (`control`) and with it (`treated`), for one person or unit of exposure.

    The interval reflects only the uncertainty in the pooled ratio, since `control` is taken as known.
    """

    control: float
    treated: Estimate
    source: str  # where `control` comes from, in words
    exposure: str  # the unit of exposure, or "" for a risk
    benefit: Direction | None

    @property
    def per_1000(self) -> Estimate:
        """The change in the number of events for every 1,000 people, or units of exposure."""
        return Estimate(*(PER * (treated - self.control) for treated in astuple(self.treated)))

    @property
    def number_needed(self) -> Estimate:
        """The people or exposure to treat for one more event, which is negative for one fewer.

        `lower` and `upper` belong to those ends of `per_1000`. If their signs differ, the interval passes through
        infinity, which is no effect.
        """
        return Estimate(*(PER / change if change else math.inf for change in astuple(self.per_1000)))

    @property
    def includes_no_effect(self) -> bool:
        """Whether the interval allows both more events and fewer."""
        return self.treated.lower <= self.control <= self.treated.upper

    @property
    def needed_name(self) -> str:
        """The name of `number_needed`, which depends on whether the estimate is a benefit or a harm."""
        if self.exposure:
            return f"{self.exposure[0].upper()}{self.exposure[1:]} for one event {_way(self.per_1000.value)}"
        harms = self.benefit == ("lower" if self.per_1000.value > 0 else "higher")
        return "Number needed to harm" if harms else "Number needed to treat"

    def to_dict(self) -> dict[str, Any]:
        """Return the numbers as JSON values. An infinite number needed to treat is None."""
        needed = {end: x if math.isfinite(x) else None for end, x in asdict(self.number_needed).items()}
        return {"control": self.control, "per_1000": asdict(self.per_1000), "number_needed": needed}

    @property
    def control_text(self) -> str:
        """The number of events for every 1,000 without treatment, as text."""
        return f"{Decimal(f'{PER * self.control:.10g}'):,f}"

    def change_text(self) -> tuple[str, str]:
        """Format the change for every 1,000 and its interval, such as "34 fewer" and "17 fewer to 48 fewer"."""
        value, lower, upper = (f"{self._count(abs(x))} {_way(x)}" for x in astuple(self.per_1000))
        return value, f"{upper} to {lower}" if self.per_1000.upper < 0 else f"{lower} to {upper}"

    def needed_text(self) -> tuple[str, str]:
        """Format the number needed to treat and its interval."""
        value, lower, upper = map(_needed, astuple(self.number_needed))
        if self.includes_no_effect:
            span = f"one event fewer for every {lower}, through no effect, to one more for every {upper}"
            return value, span
        return value, f"{lower} to {upper}" if self.per_1000.upper < 0 else f"{upper} to {lower}"

    def sentences(self, units: Units) -> list[str]:
        """Return a sentence on the absolute effect, and one on the number needed to treat."""
        (change, changes), (needed, span) = self.change_text(), self.needed_text()
        control, way, level = self.control_text, _way(self.per_1000.value), units.level_name
        if self.exposure:
            given = f"At a rate of {control} events per 1,000 {self.exposure} without treatment"
            result = f"treatment gives {change} events per 1,000 {self.exposure}"
            meaning = f"That is one event {way} for every {needed} {self.exposure} with treatment"
        else:
            given = f"If {control} in 1,000 people have the event without treatment"
            result = f"{change} in 1,000 have it with treatment"
            meaning = (
                f"The {self.needed_name.lower()} is {needed}: one {way} person has the event for every "
                f"{needed} who are treated"
            )
        if self.includes_no_effect:
            meaning += (
                f". But treatment may have no effect, or the opposite one: the {level} runs from {span}."
            )
        else:
            meaning += f" ({level} {span})."
        capped = "The ratio would take the risk past 1,000 in 1,000, so it does not suit so high a risk."
        return [
            f"{given} ({self.source}), {result} ({level} {changes}).",
            meaning,
            *[capped] * (not self.exposure and self.treated.upper >= 1),
        ]

    def _count(self, events: float) -> str:
        """Format a number of events per 1,000, to the decimals that its interval needs, but never as zero."""
        width = self.per_1000.upper - self.per_1000.lower
        return rounded(events, min(width, PER * self.control, 10 * events))


def _way(change: float) -> str:
    """Return "more" for a positive change, and "fewer" otherwise."""
    return "more" if change > 0 else "fewer"


def _needed(number: float) -> str:
    """Format a number needed to treat. By custom it is rounded up, unless it is a fraction of a unit of exposure."""
    if math.isinf(size := abs(number)):
        return "infinity"
    return f"{math.ceil(round(size, 9)):,}" if size >= 1 else rounded(size, size)


def absolute_effect(analysis: Analysis, ratio: Estimate, benefit: Direction | None) -> AbsoluteEffect | None:
    """Apply a log ratio to the chosen risk or rate, or else the typical one. None if there is neither."""
    settings, scale = analysis.settings, analysis.settings.analysis_scale
    if not isinstance(scale, EventScale):
        return None
    chosen, (typical, source) = getattr(settings, control_setting(settings)), typical_control(analysis)
    if not (control := chosen or typical):
        return None
    treated = scale.risk(scale.estimate(control, 1)[0] + np.array(astuple(ratio)))
    treated = treated if scale.uses_exposure else np.minimum(treated, 1)
    source = source if control == typical else "a chosen value"
    return AbsoluteEffect(control, Estimate(*treated.tolist()), source, exposure_name(analysis), benefit)


def control_setting(settings: Settings) -> str:
    """Return the name of the setting that holds the risk or the rate without treatment."""
    return "control_rate" if settings.analysis_scale.uses_exposure else "control_risk"


def exposure_name(analysis: Analysis) -> str:
    """Return the unit by which rates are divided, or "" if the analysis is of risks or odds."""
    if not analysis.settings.analysis_scale.uses_exposure:
        return ""
    rows = _with_denominators(analysis)
    if rows and not rows[0].treatment.post.exposure > 0:
        return "people"
    return analysis.settings.unit.strip() or "units of exposure"


def typical_control(analysis: Analysis) -> tuple[float | None, str]:
    """Return the studies' median risk or rate without treatment, to three figures, and where it comes from.

    It is that of the control groups after treatment or, if there are none, of the groups before treatment.
    If most studies had no events, or nothing but events, the studies are added together instead.
    """
    scale, rows = analysis.settings.analysis_scale, _with_denominators(analysis)
    if not (rows and isinstance(scale, EventScale)):
        return None, ""
    controlled = [row for row in rows if row.traits.has_control]

    def untreated(row: Comparison) -> tuple[float, float]:
        """Return the events and denominator of the control group, or of the baseline if no row has controls."""
        if controlled:
            return row.control.post.events, scale.total(row.control, "post")
        return row.treatment.pre.events, scale.total(row.treatment, "pre")

    studies = by_study(controlled or rows).values()
    events, totals = np.array([np.mean(list(map(untreated, own)), axis=0) for own in studies]).T
    where = "in the control groups" if controlled else "before treatment"
    for name, value in (("median", median(events / totals)), ("average", events.sum() / totals.sum())):
        if 0 < (value := float(f"{value:.3g}")) < (math.inf if scale.uses_exposure else 1):
            return value, f"the {name} {where}"
    return None, ""


def _with_denominators(analysis: Analysis) -> Sequence[Comparison]:
    """Return the rows of events that share one kind of denominator: exposure if rates have any, or else people."""
    rows = [row for row in (*analysis.studies, *analysis.uninformative) if row.has_events]
    exposed = [row for row in rows if row.treatment.post.exposure > 0]
    if exposed and analysis.settings.analysis_scale.uses_exposure:
        return exposed
    return [row for row in rows if row.treatment.n > 0]
