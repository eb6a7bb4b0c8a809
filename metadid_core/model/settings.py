"""Every setting, declared once with its default, label and help. `applicability.py` says when each has an effect."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from pandas.api.types import is_list_like
from pydantic import BaseModel, Field, field_validator, model_validator

from metadid_core.model.argument_errors import validated
from metadid_core.model.distributions import Real
from metadid_core.model.priors import Priors
from metadid_core.model.scales import SCALES, Scale
from metadid_core.studies import Direction, ScaleName, numbers

Engine = Literal["stan", "live"]
D = TypeVar("D")
DISCREPANCY, USUAL_RHO = 0.25, 0.5
#: The settings that name columns of the table.
COLUMN_SETTINGS = ("covariates", "multiplicative_covariates", "trend_covariates")
#: The settings that add a fixed amount to a time trend. They have the effect's unit and sign convention.
SHIFT_SETTINGS = ("pp_trend_shift", "treated_trend_shift")
#: The defaults that `match_r` replaces.
R_DEFAULTS = {
    "correlated_effects": False,
    "pp_trend_discrepancy": 0.0,
    "follow_up_slopes": False,
    "trend_covariates": (),
}
WHICH_EVENT_SCALE = (
    "For events, use a risk ratio or an odds ratio if each person can have only one, and a rate ratio for events "
    "over time."
)
NAIVE: dict[str, Any] = {"time_trend": "fixed_zero", "baseline_imbalance": "fixed_zero"}


@dataclass(frozen=True)
class AssumptionControl:
    """Marks a setting as a control on this `tab` of the Assumptions screen. One `for_means` is hidden for events."""

    tab: str
    for_means: bool = False


@dataclass(frozen=True)
class Options:
    """The label for each value of a setting."""

    labels: Mapping[str, str]


@dataclass(frozen=True)
class Methods:
    """The sentence for a report's Methods for each value of a setting, used if the setting can affect the result."""

    sentences: Mapping[Any, str]


@dataclass(frozen=True)
class Alternatives:
    """The values that a sensitivity analysis tries.

    `topic` completes "The conclusion depends on …".
    """

    topic: str
    labels: Mapping[Any, str]


class ModelSettings(BaseModel, frozen=True):
    """The settings that define the model."""

    scale: Annotated[ScaleName, Options({name: scale.label for name, scale in SCALES.items()})] = Field(
        default="relative",
        title="Scale",
        description="Use percentages where 0 means none, as for weight or a symptom score that starts at 0. Use own "
        "units if every study used the same instrument. Otherwise use standardised effects, which are in SDs. "
        f"A ratio of means suits amounts that are always above 0. {WHICH_EVENT_SCALE}",
    )
    measures_share_unit: Annotated[
        bool, Methods({True: "The different measures were taken to have the same unit and range."})
    ] = Field(default=False, title="The measures have the same unit")
    time_trend: Annotated[
        Literal["pooled", "fixed_zero"],
        AssumptionControl("Biases"),
        Options({"pooled": "Shared across designs", "fixed_zero": "None"}),
    ] = Field(
        default="pooled",
        title="Time trend where it was not measured",
        description="The time trend is how the outcome changes without treatment. “Shared” assumes that "
        "uncontrolled and post-only studies would have changed, if untreated, roughly as other studies' control "
        "groups did. “None” assumes no such change.",
    )
    baseline_imbalance: Annotated[
        Literal["estimated", "fixed_zero"],
        AssumptionControl("Biases"),
        Options({"estimated": "Shared across designs", "fixed_zero": "None"}),
        Alternatives(
            "baseline imbalance",
            {
                "estimated": "Post-only studies corrected for baseline imbalance",
                "fixed_zero": "No correction for baseline imbalance",
            },
        ),
    ] = Field(
        default="estimated",
        title="Baseline imbalance where it was not measured",
        description="Post-only studies do not show whether their groups differed before treatment. “Shared” assumes "
        "that they differed roughly as in the studies that measured a baseline. “None” assumes that "
        "they did not differ. Randomised studies are not affected.",
    )
    pp_trend_shift: Annotated[Real, AssumptionControl("Biases")] = Field(
        default=0.0,
        title="Extra trend in uncontrolled studies",
        description="Use this if you think that, without treatment, the outcome in uncontrolled studies would have "
        "ended higher or lower than control groups suggest. If it falls by itself, “higher” means a smaller fall. "
        "The model can move away from your value, unless the uncertainty about the time trend is 0.",
    )
    pp_trend_discrepancy: Annotated[
        float,
        AssumptionControl("Biases"),
        Alternatives(
            "the time trend of uncontrolled studies",
            {
                0.0: "Uncontrolled studies have the control groups' time trend",
                DISCREPANCY: "Time trend of uncontrolled studies may differ a little",
                1.0: "Time trend of uncontrolled studies may differ a lot",
            },
        ),
    ] = Field(
        default=DISCREPANCY,
        ge=0,
        le=1000,
        title="Uncertainty about the time trend of uncontrolled studies",
        description="The less sure you are that uncontrolled studies have the control groups' time trend, the less "
        "they count. If the treated groups' changes vary between studies with an SD of 4 points, a setting of 1 means "
        "that the trends typically differ by 4 points, and could differ by more. At 0.25, that is 1 point.",
    )
    regression_to_mean: Annotated[float, AssumptionControl("Parallel trends")] = Field(
        default=0.0,
        ge=0,
        le=1,
        title="Regression to the mean",
        description="Groups that are picked for high or low values tend to move back towards the average. What share "
        "of the difference between the groups at baseline would have disappeared without treatment? Randomised "
        "studies are not affected, unless the table has no control group for them.",
    )
    treated_trend_shift: Annotated[Real, AssumptionControl("Parallel trends")] = Field(
        default=0.0,
        title="Extra trend in treated groups",
        description="Use this if the treated groups were already on a different course. Without treatment, they "
        "would have ended this much higher or lower than parallel trends predict. Randomised studies are not affected, "
        "unless the table has no control group for them.",
    )
    robust_heterogeneity: Annotated[
        bool,
        AssumptionControl("Heterogeneity"),
        Methods(
            {
                False: "True effects were taken to follow a normal distribution across studies.",
                True: "True effects were taken to follow a Student-t distribution across studies.",
            }
        ),
        Alternatives(
            "how effects vary",
            {False: "No allowance for outlying studies", True: "Outlying studies given less weight"},
        ),
    ] = Field(
        default=False,
        title="Allow outlying studies",
        description="Assumes that a few studies may have effects far from the rest, and gives such studies less "
        "weight.",
    )
    correlated_effects: Annotated[
        bool,
        AssumptionControl("Advanced"),
        Methods(
            {
                True: "A study's effect was allowed to be correlated with its time trend, because "
                "treatment may add less where people improve by themselves."
            }
        ),
        Alternatives(
            "whether the effect is related to the time trend",
            {
                True: "Effect may be related to the time trend",
                False: "Effect assumed unrelated to the time trend",
            },
        ),
    ] = Field(
        default=True,
        title="The effect may be related to the time trend",
        description="Allows a study's effect to be related to its time trend. Where control groups improve most, "
        "treatment often adds least.",
    )
    design_effects: Annotated[
        bool,
        AssumptionControl("Heterogeneity"),
        Methods(
            {
                True: "Designs could differ in effect, so the pooled one is that of "
                "controlled before-after studies."
            }
        ),
        Alternatives(
            "whether the effect may differ by design",
            {False: "All designs assumed to have the same effect", True: "Designs may differ in effect"},
        ),
    ] = Field(
        default=False,
        title="Designs may differ in effect",
        description="Allows post-only and uncontrolled studies to have a different effect, even after correction. "
        "The pooled effect is then that of controlled before-after studies.",
    )
    covariates: Annotated[tuple[str, ...], AssumptionControl("Covariates")] = Field(
        default=(),
        title="Covariates that add to the effect",
        description="A covariate is a column that describes the studies, such as dose or setting. The effect may "
        "rise or fall steadily with a number, or differ between categories.",
    )
    center_covariates: Annotated[bool, AssumptionControl("Advanced")] = Field(
        default=True,
        title="Centre the covariates",
        description="When on, the pooled effect is that of an average study. When off, it is that of a study with "
        "every covariate at zero or in its first category.",
    )
    multiplicative_covariates: Annotated[tuple[str, ...], AssumptionControl("Advanced")] = Field(
        default=(),
        title="Categories that multiply the effect",
        description="Compares categories by a ratio, as in “the effect is twice as large in hospitals as at home”.",
    )
    trend_covariates: Annotated[tuple[str, ...] | None, AssumptionControl("Covariates")] = Field(
        default=None,  # the covariates of the effect
        title="Covariates that add to the trend",
        description="Allows the change without treatment to depend on these columns, so that an uncontrolled study "
        "is compared with similar control groups. Unless you change them, they are the covariates of "
        "the effect.",
    )
    follow_up_slopes: Annotated[
        bool,
        AssumptionControl("Covariates"),
        Alternatives(
            "the length of follow-up",
            {True: "Length of follow-up allowed for", False: "Length of follow-up ignored"},
        ),
    ] = Field(
        default=True,
        title="Allow for the length of follow-up",
        description="Allows both the time trend and the effect to change with each doubling of the length of "
        "follow-up.",
    )
    hierarchical_rho: Annotated[bool, AssumptionControl("Advanced", for_means=True)] = Field(
        default=True,
        title="Estimate missing correlations",
        description="The pre-post correlation says how closely people's scores before and after treatment agree. "
        "Assumes that studies which do not report it resemble those that do.",
    )
    assumed_rho: Annotated[float | None, AssumptionControl("Advanced", for_means=True)] = Field(
        default=None,  # nobody has chosen one, so the usual one is used unless the result depends on it
        gt=-1,
        lt=1,
        title="Assumed pre-post correlation",
        description="Used where a study does not report how closely scores before and after agree, and this is not "
        "estimated from other studies.",
    )
    measure_correlation: Annotated[
        float,
        AssumptionControl("Advanced"),
        Alternatives(
            "the correlation between measures",
            {value: f"Correlation between measures set to {value}" for value in (0.3, 0.6, 0.9)},
        ),
    ] = Field(
        default=0.6,
        ge=0,
        le=0.99,
        title="Correlation between measures",
        description="How closely a person's scores on two measures of the outcome are assumed to agree, from 0 (not "
        "at all) to 1 (perfectly).",
    )
    assumed_icc: Annotated[
        float,
        AssumptionControl("Advanced"),
        Alternatives(
            "the correlation within clusters",
            {value: f"Missing intracluster correlations set to {value}" for value in (0.01, 0.05, 0.2)},
        ),
    ] = Field(
        default=0.05,
        ge=0,
        lt=1,
        title="Assumed intracluster correlation",
        description="Used where a cluster trial does not report how alike the people in one cluster are.",
    )
    borrowed_sd_factor: Annotated[
        float,
        AssumptionControl("Advanced", for_means=True),
        Alternatives(
            "the borrowed SDs",
            {0.5: "Borrowed SDs halved", 1.0: "Borrowed SDs unchanged", 2.0: "Borrowed SDs doubled"},
        ),
    ] = Field(
        default=1.0,
        ge=0.1,
        le=10,
        title="Multiply borrowed SDs by",
        description="Where a study reports no SD and uses that of other studies, the borrowed SD is multiplied by "
        "this number. A larger number gives that study less weight.",
    )
    overdispersion: Annotated[
        bool | None,
        AssumptionControl("Heterogeneity"),
        Methods(
            {
                True: "Counts were allowed to be overdispersed, through an extra normal error on the log scale "
                "in every group and period, with an estimated SD."
            }
        ),
        Alternatives(
            "how much the counts vary",
            {True: "Counts may vary more than by chance", False: "Counts assumed to vary only by chance"},
        ),
    ] = Field(
        default=None,  # on for rates, and off for risks and odds
        title="Counts may vary more than by chance",
        description="Events often come in groups, as in an outbreak, so that counts rise and fall more than chance "
        "would explain. This is called overdispersion. Allowing for it widens the interval.",
    )
    standardiser: Annotated[
        Literal["majority", "baseline", "post"],
        AssumptionControl("Advanced", for_means=True),
        Options({"majority": "What most studies report", "baseline": "SD before", "post": "SD after"}),
    ] = Field(
        default="majority",
        title="Standardise by",
        description="Which SD each effect is divided by. The SD before treatment is used if more than half of the "
        "studies report it, because treatment cannot have changed it. Otherwise the SD after is used, "
        "as in Cochrane reviews.",
    )
    pp_likelihood: Annotated[
        Literal["differenced", "bivariate"],
        AssumptionControl("Advanced", for_means=True),
        Options({"differenced": "Their change", "bivariate": "Before and after"}),
        Methods({"bivariate": "Uncontrolled studies contributed their before and after means jointly."}),
    ] = Field(
        default="differenced",
        title="What uncontrolled studies contribute",
        description="“Before and after” also uses the baseline means of uncontrolled studies. It assumes that they "
        "come from one population, so an unusual baseline suggests regression to the mean.",
    )
    allow_no_did: Annotated[bool, AssumptionControl("Advanced")] = Field(
        default=False,
        title="Let the priors decide",
        description="Gives a result even if no study can separate the effect from a time trend or a baseline "
        "imbalance. That result then depends on the priors rather than the data.",
    )
    match_r: Annotated[bool, AssumptionControl("Advanced")] = Field(
        default=False,
        title="Reproduce R metadid 0.1.0",
        description="Treats baselines as measured without error, and uses the R package's wider priors. Use it to "
        "repeat results made with that package.",
    )
    priors: Priors = Field(default=Priors(), title="Priors")
    exclude: tuple[str, ...] = Field(default=(), title="Studies left out")

    @property
    def analysis_scale(self) -> Scale:
        """The scale that `scale` names."""
        return SCALES[self.scale]

    @property
    def rho_in_use(self) -> float:
        """The correlation that stands in for one that is neither reported nor learned."""
        return USUAL_RHO if self.assumed_rho is None else self.assumed_rho

    @property
    def allows_overdispersion(self) -> bool:
        """Whether counts of events may be overdispersed. Unless the user has chosen, the scale decides."""
        return self.analysis_scale.uses_exposure if self.overdispersion is None else self.overdispersion

    @property
    def effect_columns(self) -> tuple[str, ...]:
        """The covariates that add to the effect or multiply it."""
        return tuple(dict.fromkeys((*self.covariates, *self.multiplicative_covariates)))

    @property
    def trend_columns(self) -> tuple[str, ...]:
        """The covariates of the trend. Control groups' changes are evidence of the effect, so a column that
        acted on the effect alone would draw its categories together wherever their trends differ.
        """
        return self.effect_columns if self.trend_covariates is None else self.trend_covariates

    @property
    def chosen_columns(self) -> dict[str, tuple[str, ...]]:
        """Each setting that names columns itself, with those names."""
        return {name: columns for name in COLUMN_SETTINGS if (columns := getattr(self, name)) is not None}

    def in_use(self, name: str) -> Any:
        """The value of a setting, or the value that stands in while it is unset."""
        stand_ins = {
            "assumed_rho": self.rho_in_use,
            "trend_covariates": self.trend_columns,
            "overdispersion": self.allows_overdispersion,
        }
        return stand_ins.get(name, getattr(self, name))

    @field_validator("trend_covariates", mode="before")
    @classmethod
    def _names_if_set(cls, value: Any) -> Any:
        """Convert the value to a tuple of names, unless it is None."""
        return None if value is None else cls._names(value)

    @field_validator("covariates", "multiplicative_covariates", "exclude", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        """Accept one name or any collection of them; ids from a DataFrame may be numbers."""
        if value is None:
            return ()
        names = value if is_list_like(value) else [value]
        texts = (numbers.write(name) if isinstance(name, float) else str(name).strip() for name in names)
        return tuple(dict.fromkeys(texts))

    @model_validator(mode="before")
    @classmethod
    def _as_in_r(cls, values: Any) -> Any:
        """Fill unset settings with R metadid's defaults when `match_r` is set."""
        return R_DEFAULTS | values if isinstance(values, dict) and values.get("match_r") else values

    @field_validator("priors", mode="before")
    @classmethod
    def _priors(cls, value: Any) -> Any:
        """Replace None with the default priors."""
        return Priors() if value is None else value


class SamplerSettings(BaseModel, frozen=True):
    """The settings that control how the posterior is sampled."""

    engine: Annotated[Engine, Options({"stan": "Stan", "live": "Live engine"})] = Field(
        default="stan", title="Engine"
    )
    seed: int = Field(default=1, ge=0, lt=2**31, title="Random seed")
    chains: int = Field(default=4, ge=1, le=16, title="Stan chains")
    iter_warmup: int = Field(default=100, ge=20, le=20_000, title="Warm-up iterations per chain")
    # With fewer draws, R-hat often exceeds its limit by chance, and the whole fit is then run again.
    iter_sampling: int = Field(default=600, ge=20, le=20_000, title="Draws per chain")


class WordingSettings(BaseModel, frozen=True):
    """The settings that control how the result is reported. They never change the draws."""

    interval: float = Field(default=0.95, gt=0, lt=1, title="Interval level")
    benefit: Annotated[
        Direction | None, Options({"higher": "Higher is better", "lower": "Lower is better"})
    ] = Field(default=None, title="Which way is better")
    threshold: Real = Field(
        default=0.0,
        ge=0,
        title="Smallest effect that matters",
        description="An effect smaller than this is treated as too small to be important.",
    )
    control_risk: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        title="Risk without treatment",
        description="Turns a risk ratio or an odds ratio into an absolute effect. Unless set, the studies' median.",
    )
    control_rate: Real | None = Field(
        default=None,
        gt=0,
        title="Rate without treatment",
        description="Turns a rate ratio into an absolute effect. Unless set, the studies' median.",
    )
    conclusion: Direction | None = Field(
        default=None,
        title="Direction of the conclusion",
        description="What the sensitivity analyses test. Unless set, the direction of benefit, "
        "or else that of the estimate.",
    )
    selection_ruled_out: Annotated[
        bool,
        Methods({True: "We judged that the treated groups were not picked for their baseline values."}),
    ] = Field(
        default=False,
        title="Treated groups were not picked for their baseline values",
        description="If regression to the mean could change the conclusion, the headline gives two results. "
        "This puts the one that assumes parallel trends first.",
    )
    outcome: str = Field(default="", title="Outcome")
    unit: str = Field(default="", title="Unit")
    risk_of_bias: tuple[str, ...] | None = Field(
        default=None,
        title="Columns that judge risk of bias",
        description="Unless chosen, they are recognised by their headings and values.",
    )
    low_risk: tuple[str, ...] = Field(default=(), title="Codes for low risk")
    unclear_risk: tuple[str, ...] = Field(default=(), title="Codes for some concerns or unclear")
    high_risk: tuple[str, ...] = Field(default=(), title="Codes for high risk")

    @field_validator("risk_of_bias", "low_risk", "unclear_risk", "high_risk", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        """Convert the value to a tuple of names, unless it is None."""
        return None if value is None else ModelSettings._names(value)


class Settings(WordingSettings, SamplerSettings, ModelSettings, frozen=True, extra="forbid"):
    """The model, sampler and wording settings together, as `meta_did` takes them and a saved file holds them."""

    def replace(self, /, **changes: Any) -> "Settings":
        """Return a validated copy with these changes. All problems are reported in one `DataError`."""
        kept = dict(self)
        if "match_r" in changes:  # the defaults that depend on it follow it
            kept = {name: x for name, x in kept.items() if name not in R_DEFAULTS or x != self.default(name)}
        return validated(Settings, kept | changes)

    def default(self, name: str) -> Any:
        """Return the default of the named setting, which can depend on `match_r`."""
        return (
            R_DEFAULTS[name] if self.match_r and name in R_DEFAULTS else Settings.model_fields[name].default
        )

    def reset(self, names: Iterable[str]) -> "Settings":
        """Return a copy with the named settings at their defaults."""
        return self.model_copy(update={name: Settings.model_fields[name].default for name in names})

    def of_model(self) -> dict[str, Any]:
        """Return the model settings alone, by name."""
        return {name: getattr(self, name) for name in ModelSettings.model_fields}


def declared(kind: type[D]) -> dict[str, D]:
    """Return each setting's annotation of this type, by the setting's name, for the settings that have one."""
    fields = Settings.model_fields.items()
    return {name: part for name, field in fields for part in field.metadata if isinstance(part, kind)}


ASSUMPTION_CONTROLS = declared(AssumptionControl)


def label(name: str) -> str:
    """Return the title of the named setting."""
    return str(Settings.model_fields[name].title)


def options(name: str) -> Mapping[str, str]:
    """Return the label for each value of the named setting."""
    return declared(Options)[name].labels
