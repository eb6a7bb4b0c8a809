"""A checked study: a partly observed 2 × 2 experiment."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

Design = Literal["did", "did_change", "rct", "pp"]
Scale = Literal["relative", "absolute", "smd"]
Direction = Literal["higher", "lower"]
Group = Literal["control", "treatment"]
Time = Literal["pre", "post", "change"]

DESIGNS: tuple[Design, ...] = ("did", "did_change", "rct", "pp")
DESIGN_LABELS: dict[Design, str] = {
    "did": "Controlled before-after",
    "did_change": "Change scores",
    "rct": "Post-only",
    "pp": "Uncontrolled before-after",
}
OBSERVED_CELLS: dict[Design, tuple[tuple[Group, Time], ...]] = {
    "did": (("control", "pre"), ("control", "post"), ("treatment", "pre"), ("treatment", "post")),
    "did_change": (("control", "change"), ("treatment", "change")),
    "rct": (("control", "post"), ("treatment", "post")),
    "pp": (("treatment", "pre"), ("treatment", "post")),
}


@dataclass(frozen=True)
class Cell:
    """A mean and its SD; NaN where not reported."""

    mean: float = float("nan")
    sd: float = float("nan")


@dataclass(frozen=True)
class Arm:
    """One group. `rho` is the pre-post correlation as reported; NaN stands for anything missing.

    `n` is the number of people after treatment, or with a change score, and before unless `n_pre` is given.
    """

    n: float = float("nan")
    pre: Cell = Cell()
    post: Cell = Cell()
    change: Cell = Cell()
    rho: float = float("nan")
    clusters: float = float("nan")
    n_pre: float = float("nan")

    def size(self, time: Time) -> float:
        """The number of people behind the mean at this time."""
        return self.n_pre if time == "pre" and self.n_pre > 0 else self.n


@dataclass(frozen=True)
class Reported:
    """A study known only by its published estimate and, perhaps, its control arm's change."""

    effect: float
    effect_se: float
    scale: Scale
    trend: float = float("nan")
    trend_se: float = float("nan")
    from_arms: bool = False  # worked out here, from two arms' percent changes


@dataclass(frozen=True)
class Study:
    """One row: a study, or one of its arms, measures or follow-ups. Each has its own `id`; one study's share a `name`.

    Either `reported` is set, or the arms hold n, mean and SD for every cell that the design observes.
    `extras` has the table's other columns: a number where the cell is one, None where it is blank, else text.
    """

    id: str
    design: Design
    control: Arm = Arm()
    treatment: Arm = Arm()
    reported: Reported | None = None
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
        return self.part_of or self.id

    @property
    def crosses_arms(self) -> bool:
        """Whether the crossing has yet to be allowed for. A published standard error already does."""
        return self.crossover and (self.reported is None or self.reported.from_arms)


def by_study(rows: Iterable[Study]) -> dict[str, list[Study]]:
    studies: dict[str, list[Study]] = {}
    for row in rows:
        studies.setdefault(row.name, []).append(row)
    return studies


def named_measures(rows: Iterable[Study]) -> list[str]:
    """The instruments that these rows name, in order."""
    return list(dict.fromkeys(row.measure for row in rows if row.measure))
