"""Every setting, declared once with its default, label, help and the data that it needs to matter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pandas.api.types import is_list_like
from pydantic import BaseModel, Field, field_validator

from metadid_core.model.correlations import lacks_rho, pooled_rho
from metadid_core.model.distributions import Real
from metadid_core.model.priors import Priors
from metadid_core.model.validated import validated
from metadid_core.studies import numbers
from metadid_core.studies.study import Direction, Scale, Study

Engine = Literal["stan", "live"]


@dataclass(frozen=True)
class Needs:
    """A setting can affect the result only if some included study passes `test`; else `reason` says why not."""

    test: Callable[[Study, "Settings"], bool]
    reason: str


@dataclass(frozen=True)
class Options:
    """Plain words for each value of a setting."""

    labels: Mapping[str, str]


def has_trend(study: Study, settings: "Settings") -> bool:
    """Whether the study's β enters its likelihood."""
    if study.design in ("rct", "pp"):
        return settings.time_trend == "pooled" and (study.design == "pp" or settings.scale == "relative")
    if study.reported:
        return study.reported.trend_se > 0
    return study.design == "did" or not settings.match_r


def has_imbalance(study: Study, settings: "Settings") -> bool:
    """Whether the study's γ enters its likelihood."""
    if study.design == "rct":
        return settings.baseline_imbalance == "estimated" and not study.randomised
    return study.design == "did" and not study.randomised and not study.reported


def _needs_rho(study: Study, settings: "Settings") -> bool:
    return lacks_rho(study, derive=not settings.match_r)


def _informs_rho(study: Study, settings: "Settings") -> bool:
    return pooled_rho(study, not settings.match_r, settings.pp_likelihood == "bivariate") is not None


def needs_rho_for_sd(study: Study, settings: "Settings") -> bool:
    """Whether a change-score study can be standardised only through the assumed correlation."""
    arms = (study.control, study.treatment)
    bare = not study.reported and not any(arm.pre.sd > 0 or abs(arm.rho) < 1 for arm in arms)
    return settings.scale == "smd" and study.design == "did_change" and bare


class Settings(BaseModel, frozen=True, extra="forbid"):
    scale: Annotated[
        Scale,
        Options({"relative": "% of baseline", "absolute": "Own units", "smd": "Standardised"}),
    ] = Field(
        default="relative",
        title="Scale",
        description="A percentage needs an outcome for which 0 means none of it. Own units need the same "
        "instrument in every study. Standardised effects are in baseline SDs.",
    )
    time_trend: Annotated[
        Literal["pooled", "fixed_zero"],
        Options({"pooled": "Shared across designs", "fixed_zero": "None"}),
        Needs(
            lambda study, s: study.design == "pp" or (study.design == "rct" and s.scale == "relative"),
            "No study here has to borrow its trend.",
        ),
    ] = Field(
        default="pooled",
        title="Time trend where it was not measured",
        description="“Shared” believes that outcomes drift in uncontrolled and post-only studies as they "
        "do in the control arms of the others. “None” believes that they do not drift.",
    )
    baseline_imbalance: Annotated[
        Literal["estimated", "fixed_zero"],
        Options({"estimated": "Shared across designs", "fixed_zero": "None"}),
        Needs(
            lambda study, _: study.design == "rct" and not study.randomised,
            "There is no post-only study that is not marked as randomised.",
        ),
    ] = Field(
        default="estimated",
        title="Baseline imbalance where it was not measured",
        description="“Shared” believes that the arms of post-only studies started as far apart as those "
        "of studies with a baseline. “None” trusts that they started level.",
    )
    pp_trend_shift: Annotated[
        Real,
        Needs(
            lambda study, s: study.design == "pp" and has_trend(study, s),
            "No uncontrolled study borrows a trend.",
        ),
    ] = Field(
        default=0.0,
        title="Extra trend in uncontrolled studies",
        description="Believes that uncontrolled studies drift by this much more than controlled ones.",
    )
    design_effects: Annotated[
        bool,
        Needs(lambda study, _: study.design in ("rct", "pp"), "There is no post-only or uncontrolled study."),
        Needs(lambda study, _: study.design.startswith("did"), "There is no controlled before-after study."),
    ] = Field(
        default=False,
        title="Designs may differ in effect",
        description="Believes that post-only and uncontrolled studies may find other effects even after "
        "correction. The pooled effect is then that of controlled before-after studies.",
    )
    robust_heterogeneity: Annotated[
        bool,
        Needs(lambda _, s: not s.correlated_effects, "It cannot be combined with “Link effect and trend”."),
    ] = Field(
        default=False,
        title="Allow outlying studies",
        description="Believes that a few studies may have effects far from the rest, "
        "and lets them pull less.",
    )
    correlated_effects: Annotated[
        bool,
        Needs(
            lambda _, s: not s.robust_heterogeneity, "It cannot be combined with “Allow outlying studies”."
        ),
        Needs(has_trend, "No study here has a trend."),
    ] = Field(
        default=False,
        title="Link effect and trend",
        description="Believes that a study's effect may be correlated with its time trend.",
    )
    covariates: tuple[str, ...] = Field(
        default=(),
        title="Covariates that add to the effect",
        description="Believes that the effect changes in a straight line with a number, "
        "or differs between categories.",
    )
    center_covariates: Annotated[
        bool, Needs(lambda _, s: bool(s.covariates), "No covariate adds to the effect.")
    ] = Field(
        default=True,
        title="Centre the covariates",
        description="The pooled effect is that of an average study. Otherwise it is that of a study "
        "with every covariate at zero or in its first category.",
    )
    multiplicative_covariates: tuple[str, ...] = Field(
        default=(),
        title="Categories that multiply the effect",
        description="Believes that each category strengthens or weakens the effect of the first.",
    )
    hierarchical_rho: Annotated[
        bool,
        Needs(_needs_rho, "No study lacks a pre-post correlation."),
        Needs(_informs_rho, "No study reports a pre-post correlation to learn from."),
    ] = Field(
        default=True,
        title="Learn missing correlations",
        description="Believes that unreported pre-post correlations resemble the reported ones.",
    )
    assumed_rho: float = Field(
        default=0.5,
        gt=-1,
        lt=1,
        title="Assumed pre-post correlation",
        description="Stands in for a correlation that is neither reported nor learned.",
    )
    pp_likelihood: Annotated[
        Literal["differenced", "bivariate"],
        Options({"differenced": "Their change", "bivariate": "Before and after"}),
        Needs(
            lambda study, _: study.design == "pp" and not study.reported, "There is no uncontrolled study."
        ),
        Needs(
            lambda study, s: (
                study.design == "pp"
                and (s.scale == "absolute" or (s.match_r and s.scale == "relative") or study.individual)
            ),
            "On this scale a baseline says nothing that the change does not.",
        ),
    ] = Field(
        default="differenced",
        title="What uncontrolled studies contribute",
        description="“Before and after” believes that their baselines come from "
        "one population, so an unusual baseline hints at regression to the mean.",
    )
    allow_no_did: bool = Field(
        default=False,
        title="Fit even if no study measures the trend",
        description="Without a controlled before-after study the priors, not the data, separate the effect "
        "from trend and imbalance.",
    )
    match_r: bool = Field(
        default=False,
        title="Reproduce R metadid 0.1.0",
        description="Believes that baselines are measured without error, and uses R's wider priors. "
        "For repeating results made with the R package.",
    )
    priors: Priors = Field(default=Priors(), title="Priors")
    exclude: tuple[str, ...] = Field(default=(), title="Studies left out")

    engine: Annotated[Engine, Options({"stan": "Stan", "live": "Live engine"})] = Field(
        default="stan", title="Engine"
    )
    seed: int = Field(default=1, ge=0, lt=2**31, title="Random seed")
    chains: int = Field(default=4, ge=1, le=16, title="Stan chains")
    iter_warmup: int = Field(default=150, ge=20, le=20_000, title="Warm-up iterations per chain")
    iter_sampling: int = Field(default=450, ge=20, le=20_000, title="Draws per chain")

    interval: float = Field(default=0.95, gt=0, lt=1, title="Interval level")
    benefit: Annotated[
        Direction | None, Options({"higher": "Higher is better", "lower": "Lower is better"})
    ] = Field(default=None, title="Which way is better")
    threshold: Real = Field(
        default=0.0,
        ge=0,
        title="Smallest effect that matters",
        description="An effect smaller than this counts as none.",
    )
    conclusion: Direction | None = Field(
        default=None,
        title="Direction of the conclusion",
        description="What the sensitivity analyses test. Unless set, the direction of benefit, "
        "or else that of the estimate.",
    )
    outcome: str = Field(default="", title="Outcome")
    unit: str = Field(default="", title="Unit")

    @field_validator("covariates", "multiplicative_covariates", "exclude", mode="before")
    @classmethod
    def _names(cls, value: Any) -> Any:
        """Accept one name or any collection of them; ids from a DataFrame may be numbers."""
        if value is None:
            return ()
        names = value if is_list_like(value) else [value]
        texts = (numbers.write(name) if isinstance(name, float) else str(name).strip() for name in names)
        return tuple(dict.fromkeys(texts))

    @field_validator("priors", mode="before")
    @classmethod
    def _priors(cls, value: Any) -> Any:
        return Priors() if value is None else value

    def replace(self, /, **changes: Any) -> "Settings":
        """A validated copy; every fault is reported in one `DataError`."""
        return validated(Settings, {**dict(self), **changes})

    def reset(self, names: Sequence[str]) -> "Settings":
        return self.model_copy(update={name: Settings.model_fields[name].default for name in names})


NAIVE: dict[str, Any] = {"time_trend": "fixed_zero", "baseline_imbalance": "fixed_zero"}
SAMPLING = ("engine", "seed", "chains", "iter_warmup", "iter_sampling")
WORDING = ("interval", "benefit", "threshold", "conclusion", "outcome", "unit")
ASSUMPTIONS = tuple(n for n in Settings.model_fields if n not in (*SAMPLING, *WORDING, "priors", "exclude"))


def label(name: str) -> str:
    return str(Settings.model_fields[name].title)


def options(name: str) -> Mapping[str, str]:
    return next((m.labels for m in Settings.model_fields[name].metadata if isinstance(m, Options)), {})


def why_inert(name: str, studies: Sequence[Study], settings: Settings) -> str | None:
    """Why the setting cannot affect the result for these studies, or None if it can."""
    if name == "allow_no_did":
        anchored = {study.direction for study in studies if study.design.startswith("did")}
        directions = {study.direction for study in studies} - {None}
        identified = directions <= anchored if len(directions) > 1 else bool(anchored)
        return "A controlled before-after study is included." if identified else None
    if name == "assumed_rho":
        if any(needs_rho_for_sd(study, settings) for study in studies):
            return None
        if not any(_needs_rho(study, settings) for study in studies):
            return "No study lacks a pre-post correlation."
        learned = settings.hierarchical_rho and not why_inert("hierarchical_rho", studies, settings)
        return "Missing correlations are learned from the reported ones." if learned else None
    needs = (m for m in Settings.model_fields[name].metadata if isinstance(m, Needs))
    return next((n.reason for n in needs if not any(n.test(study, settings) for study in studies)), None)
