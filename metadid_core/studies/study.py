"""A checked study: a partly observed 2 × 2 experiment."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

Design = Literal["did", "did_change", "rct", "pp"]
ScaleName = Literal["relative", "absolute", "smd", "ratio_of_means", "odds_ratio", "risk_ratio", "rate_ratio"]
Direction = Literal["higher", "lower"]
Group = Literal["control", "treatment"]
Time = Literal["pre", "post", "change"]
Weights = tuple[int, int, int, int]


@dataclass(frozen=True)
class DesignTraits:
    """What a design observes, and what can be estimated from that.

    `contrasts` weigh the cells (control before, control after, treated before, treated after) to give the
    effect, the trend and the start. `loadings` say what each of those three estimates, in terms of θ, β, γ and
    the baseline. A change score stands in its arm's cell for after.
    """

    label: str
    cells: tuple[tuple[Group, Time], ...]
    contrasts: tuple[Weights, Weights, Weights]
    loadings: tuple[Weights, Weights, Weights]
    has_control: bool = True
    has_baseline: bool = False  # it gives the means before treatment
    has_change_scores: bool = False
    has_control_change: bool = False  # it shows how the control arm changed, and so measures the trend
    has_all_cells: bool = False
    is_post_only: bool = False


NO_WEIGHTS = (0, 0, 0, 0)
DESIGNS: dict[Design, DesignTraits] = {
    "did": DesignTraits(
        "Controlled before-after",
        cells=(("control", "pre"), ("control", "post"), ("treatment", "pre"), ("treatment", "post")),
        contrasts=((1, -1, -1, 1), (-1, 1, 0, 0), (-1, 0, 1, 0)),
        loadings=((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0)),
        has_baseline=True,
        has_control_change=True,
        has_all_cells=True,
    ),
    "did_change": DesignTraits(
        "Change scores",
        cells=(("control", "change"), ("treatment", "change")),
        contrasts=((1, -1, -1, 1), (-1, 1, 0, 0), (-1, 0, 1, 0)),  # the last only with both baselines
        loadings=((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0)),
        has_change_scores=True,
        has_control_change=True,
    ),
    "rct": DesignTraits(
        "Post-only",
        cells=(("control", "post"), ("treatment", "post")),
        contrasts=((0, -1, 0, 1), NO_WEIGHTS, NO_WEIGHTS),
        loadings=((1, 0, 1, 0), NO_WEIGHTS, NO_WEIGHTS),
        is_post_only=True,
    ),
    "pp": DesignTraits(
        "Uncontrolled before-after",
        cells=(("treatment", "pre"), ("treatment", "post")),
        contrasts=((0, 0, -1, 1), NO_WEIGHTS, (0, 0, 1, 0)),
        loadings=((1, 1, 0, 0), NO_WEIGHTS, (0, 0, 0, 1)),
        has_control=False,
        has_baseline=True,
    ),
}
DESIGN_LABELS = {design: traits.label for design, traits in DESIGNS.items()}
OBSERVED_CELLS = {design: traits.cells for design, traits in DESIGNS.items()}


@dataclass(frozen=True, eq=False)
class Cell:
    """One group at one time: a mean and its SD, or a count of events and its exposure. NaN where not reported."""

    mean: float = math.nan
    sd: float = math.nan
    events: float = math.nan
    exposure: float = math.nan

    def _numbers(self) -> tuple[float | None, ...]:
        """The statistics with None for NaN, which equals nothing, so that cells with the same numbers are equal."""
        return tuple(None if math.isnan(x) else x for x in (self.mean, self.sd, self.events, self.exposure))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cell) and self._numbers() == other._numbers()

    def __hash__(self) -> int:
        return hash(self._numbers())


@dataclass(frozen=True)
class Arm:
    """One group's sample size and summary statistics. Missing values are NaN.

    `n` is the number of people after treatment, or with a change score. It is also the number before
    treatment unless `n_pre` is given. `rho` is the reported pre-post correlation.
    """

    n: float = math.nan
    pre: Cell = Cell()
    post: Cell = Cell()
    change: Cell = Cell()
    rho: float = math.nan
    clusters: float = math.nan
    n_pre: float = math.nan

    def size(self, time: Time) -> float:
        """Return the group's sample size at this time."""
        return self.n_pre if time == "pre" and self.n_pre > 0 else self.n

    def cell(self, time: Time) -> Cell:
        """Return the group's statistics at this time."""
        return self.pre if time == "pre" else self.post if time == "post" else self.change

    def at_risk(self, time: Time) -> float:
        """Return the denominator of a rate: the exposure, or else the sample size, or else 1 for equal exposures."""
        return next((total for total in (self.cell(time).exposure, self.size(time)) if total > 0), 1.0)


@dataclass(frozen=True)
class ReportedEffect:
    """A published effect and, optionally, the control group's change and the baseline imbalance.

    Each has a standard error. On a ratio scale they are logarithms.
    """

    effect: float
    effect_se: float
    scale: ScaleName
    trend: float = math.nan
    trend_se: float = math.nan
    from_arms: bool = False  # worked out here, from two arms' percent changes
    imbalance: float = math.nan
    imbalance_se: float = math.nan
    off_centre: float = 0.0  # a ratio's distance from the middle of its interval, in standard errors


@dataclass(frozen=True)
class Comparison:
    """One validated row of the table: a study, or one of its arms, measures or follow-ups.

    Each row has its own `id`, and the rows of one study share a `name`. Either `reported` is set, or the arms
    hold n, mean and SD, or a count of events, for every cell that the design observes. `extras` has the
    user's own columns, as numbers, text, or None for a blank.
    """

    id: str
    design: Design
    control: Arm = Arm()
    treatment: Arm = Arm()
    reported: ReportedEffect | None = None
    randomised: bool | None = None  # None where nobody has said
    direction: Direction | None = None
    individual: bool = False
    extras: Mapping[str, float | str | None] = field(default_factory=dict)
    part_of: str = ""  # the study's name, where it has several rows
    arm: str = ""
    measure: str = ""
    follow_up: float | None = None  # weeks from baseline
    icc: float | None = None
    crossover: bool = False
    same_people: bool = True  # False for a fresh sample at each time, whose arms have a correlation of 0
    borrowed: tuple[str, ...] = ()  # the columns whose SDs are those of other studies

    @property
    def name(self) -> str:
        """The name of the study that this row belongs to."""
        return self.part_of or self.id

    @property
    def traits(self) -> DesignTraits:
        """Return the properties of the study's design."""
        return DESIGNS[self.design]

    @property
    def has_events(self) -> bool:
        """Whether the row's cells are counts of events."""
        return self.treatment.post.events >= 0

    @property
    def has_means(self) -> bool:
        """Whether the row's cells are means and SDs."""
        return not self.reported and not self.has_events

    @property
    def gives_baselines(self) -> bool:
        """Whether the row gives values before treatment, or else reports the imbalance between them."""
        return self.reported.imbalance_se > 0 if self.reported else self.traits.has_baseline

    @property
    def has_changes_and_baselines(self) -> bool:
        """Whether a row of change scores also gives both groups' means and SDs before treatment."""
        cells = (self.control.pre, self.treatment.pre)
        given = all(cell.sd > 0 and not math.isnan(cell.mean) for cell in cells)
        return given and self.traits.has_change_scores and self.has_means

    def group(self, group: Group) -> Arm:
        """Return the control group or the treatment group."""
        return self.control if group == "control" else self.treatment

    @property
    def crosses_arms(self) -> bool:
        """Whether the variance needs a crossover adjustment. A published standard error already includes one."""
        return self.crossover and (self.reported is None or self.reported.from_arms)


def by_study(rows: Iterable[Comparison]) -> dict[str, list[Comparison]]:
    """Group rows by the name of their study, in table order."""
    studies: dict[str, list[Comparison]] = {}
    for row in rows:
        studies.setdefault(row.name, []).append(row)
    return studies


def named_measures(rows: Iterable[Comparison]) -> list[str]:
    """Return the distinct measurement instruments that these rows name, in table order."""
    return list(dict.fromkeys(row.measure for row in rows if row.measure))
