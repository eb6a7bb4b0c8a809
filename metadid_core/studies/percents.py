"""Numbers typed with a % sign.

A change of "−5%" is either a share of the baseline or five points of an outcome that is measured in %.
The table settles it only where one of the two is impossible; otherwise `change_unit` must say.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from metadid_core.studies import numbers
from metadid_core.studies.columns import ESTIMATES, GROUPS, MEASURES, TIMES
from metadid_core.studies.display import DISPLAYS
from metadid_core.studies.numbers import Reading, quote
from metadid_core.studies.study import ReportedEffect, ScaleName
from metadid_core.studies.words import vocabulary

Unit = Literal["percent", "fraction", "outcome"]
#: A column, a cause and a remedy.
Fault = tuple[str, str, str]

UNIT_WORDS: dict[str, Unit] = vocabulary(
    {
        "percent": "percent, per cent, percent of baseline, percent change",
        "fraction": "fraction, fraction of baseline, proportion",
        "outcome": "outcome, points, percentage points, absolute, raw, own units",
    }
)
UNIT_LABELS: dict[Unit, str] = {
    "percent": "Percent of the baseline",
    "outcome": "Points of an outcome measured in %",
    "fraction": "Fraction of the baseline (0.15 is 15%)",
}
CHANGES = tuple(name for name in MEASURES if "_change_" in name)
LEVELS = tuple(name for name in MEASURES if name not in CHANGES)


def has_percent_sign(cell: str) -> bool:
    """Return whether a cell ends with a % sign."""
    return cell.endswith("%")


def add_percent_sign(cell: str) -> str:
    """Add a % sign to each number in a cell that lacks one."""
    if pair := numbers.split_pair(cell):
        return "{} ({})".format(*map(add_percent_sign, pair))
    is_number = numbers.parse(cell) is not None and not numbers.is_missing(cell)
    return cell + "%" if is_number and not has_percent_sign(cell) else cell


def signs_matter(columns: Mapping[str, Sequence[str]]) -> bool:
    """Return whether removing the % signs would change how these columns are interpreted."""
    if any(has_percent_sign(cell) for name in (*CHANGES, *ESTIMATES) for cell in columns.get(name, ())):
        return True
    levels = {name: columns[name] for name in LEVELS if name in columns}
    rows = (dict(zip(levels, cells, strict=True)) for cells in zip(*levels.values(), strict=True))
    return any(any(level_faults(row)) for row in rows)


@dataclass(frozen=True)
class OutcomeLevels:
    """A summary of the values before and after treatment: the lowest mean, the largest SD, and if any is in %."""

    mean: float
    sd: float
    in_percent: bool

    @classmethod
    def of(
        cls, text: Mapping[str, Sequence[str]], readings: Mapping[str, Sequence[Reading]]
    ) -> "OutcomeLevels":
        """Summarise a table, given the text and the parsed values of its columns."""

        def given(statistic: str) -> list[float]:
            """Return the positive values in the columns of levels for this statistic."""
            columns = (readings.get(name, ()) for name in LEVELS if name.startswith(statistic))
            return [cell for column in columns for cell in column if isinstance(cell, float) and cell > 0]

        in_percent = any(has_percent_sign(cell) for name in LEVELS for cell in text.get(name, ()))
        return cls(min(given("mean"), default=math.nan), max(given("sd"), default=math.nan), in_percent)


def change_unit(text: Mapping[str, str], values: Mapping[str, float], table: OutcomeLevels) -> Unit | None:
    """Infer the unit of a row's change scores. Returns None if the user must be asked."""
    signs = {name: has_percent_sign(text[name]) for name in CHANGES if name in text and name in values}
    if not any(signs.values()) or _is_after_minus_before(values):
        return "outcome"
    own = OutcomeLevels.of({}, {name: [value] for name, value in values.items()})
    mean, sd = (table.mean, table.sd) if math.isnan(own.mean) else (own.mean, own.sd)
    spread = min((values[name] for name in CHANGES if name in values and name.startswith("sd")), default=0)
    # A change's SD is at most the sum of those before and after, and seldom under a tenth of either.
    if table.in_percent and spread * mean / 100 < sd / 10:
        return "outcome"
    not_points = spread > 2.5 * sd or (mean > 100 and not table.in_percent)
    every_mean = all(sign for name, sign in signs.items() if name.startswith("mean"))
    return "percent" if not_points and every_mean and spread >= 1 else None


def _is_after_minus_before(values: Mapping[str, float]) -> bool:
    """Return whether a group's change clearly equals after minus before, rather than a percent change."""
    for group in GROUPS:
        pre, post, change = (values.get(f"mean_{time}_{group}", math.nan) for time in TIMES)
        if pre > 0 and 5 * abs(change - (post - pre)) < abs(change - 100 * (post - pre) / pre):
            return True
    return False


def as_reported(values: Mapping[str, float], unit: Unit, sharing: int) -> ReportedEffect:
    """Convert two groups' relative changes into a relative effect and time trend, with standard errors.

    The control group's sample size is divided among the `sharing` studies that use it.
    """
    whole = 100 if unit == "percent" else 1
    control, treated = (values[f"mean_change_{group}"] / whole for group in GROUPS)
    control_se = values["sd_change_control"] / whole / math.sqrt(max(values["n_control"] / sharing, 2))
    treated_se = values["sd_change_treatment"] / whole / math.sqrt(values["n_treatment"])
    effect_se = math.hypot(control_se, treated_se)
    return ReportedEffect(treated - control, effect_se, "relative", control, control_se, from_arms=True)


def level_faults(text: Mapping[str, str]) -> Iterator[Fault]:
    """Yield an error if a value before or after treatment is in % but the outcome does not seem to be."""
    if not (signed := [name for name in LEVELS if name in text and has_percent_sign(text[name])]):
        return
    means = [name for name in LEVELS if name.startswith("mean") and name not in signed]
    plain = [name for name in means if not numbers.is_missing(text.get(name, ""))]
    negative = [n for n in signed if isinstance(value := numbers.parse(text[n]), float) and value < 0]
    remedy = (
        "If it is a percent change, move it to the columns for changes. "
        "If the outcome is measured in %, remove the row's % signs."
    )
    if negative:
        cause = f"{quote(text[negative[0]])} is a negative percentage, so it may be a change."
        yield negative[0], cause, remedy
    elif plain:
        cause = f"{quote(text[signed[0]])} is a percentage, but {quote(text[plain[0]])} is not."
        yield signed[0], cause, remedy


def effect_faults(
    text: Mapping[str, str], values: Mapping[str, float], scale: ScaleName | None
) -> Iterator[Fault]:
    """Yield errors where the % signs of a reported effect disagree with its scale or with each other."""
    signed = [name for name in values if has_percent_sign(text[name])]
    if scale is None:
        return
    display = DISPLAYS[scale]
    if signed and display.is_standardised:
        cause = f"{quote(text[signed[0]])} is a percentage, but a standardised effect cannot be one."
        yield "effect_scale", cause, "Type relative for a percentage of the baseline, or remove the % signs."
    elif display.is_percent and signed:
        for name in values:
            if name == "effect_variance" and "effect_se" not in values:
                cause = "A variance cannot be used when the effect is in %."
                yield "effect_se", cause, "Type the standard error, such as 3%."
            elif name not in (*signed, "effect_variance"):
                cause = f"{quote(text[name])} has no % sign, but {quote(text[signed[0]])} has."
                yield name, cause, "Type it as a percentage, with the sign."
    elif display.is_percent and abs(effect := values.get("effect", 0)) > 2:
        cause = f"A relative effect is a fraction, so {quote(text['effect'])} means {effect:,.0%}."
        remedy = f"Type it and its SE with a % sign: {effect:g}%, or {effect:.0%} if that is meant."
        yield "effect", cause, remedy
