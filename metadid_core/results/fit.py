"""An analysis with its posterior: what `meta_did` returns and every screen reads."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from metadid_core.engines import NEW_STUDY, FitError, Posterior, live, memo, prepared_model, stan
from metadid_core.engines import POOLED as POOLED
from metadid_core.model import (
    THETA,
    Analysis,
    Estimate,
    Floats,
    Marginal,
    Model,
    Settings,
    WordingSettings,
    describe,
    disabled_reason,
    estimate,
    expected_regression,
    parameter_ranges,
    posterior_predictive,
    quantiles,
    start_apart,
)
from metadid_core.results.absolute_effects import AbsoluteEffect, absolute_effect
from metadid_core.studies import (
    DESIGN_LABELS,
    DESIGNS,
    DataError,
    DataWarning,
    Design,
    Direction,
    by_study,
    listed,
    tables,
)
from metadid_core.wording import (
    Tested,
    Units,
    bias_sentences,
    caveats,
    departures,
    double_headline,
    effect_sentence,
    notes_of,
    uninformative_sentences,
    unstated_allocation_sentences,
)

# Below this level, intervals are so short that a fair prior would often miss the studies.
LEAST_LEVEL = 0.95
STUDY_VALUES = ("effect", "trend", "imbalance")
# Studies × draws of study-level values in all, and in one pass.
STUDY_DRAW_BUDGET, STUDY_DRAW_BLOCK = 120_000, 20_000


@dataclass(frozen=True, repr=False)
class Fit:
    """A fitted meta-analysis: the data and settings, the model built from them, and its posterior."""

    analysis: Analysis
    model: Model
    posterior: Posterior

    @property
    def settings(self) -> Settings:
        """The settings of the analysis."""
        return self.analysis.settings

    @cached_property
    def units(self) -> Units:
        """The formatter that prints this fit's numbers in the user's units."""
        units = Units.of(self.settings, self.model.base, self.model.unit)
        return replace(units, tested=Tested(self.estimate(), self.boundary))

    @property
    def common_units(self) -> Units:
        """The formatter that rounds like the pooled effect, so that another effect reads the same everywhere."""
        return self.units.for_column([self.estimate()])

    @property
    def parameters(self) -> list[str]:
        """The names of the population parameters, starting with those of the treatment effect."""
        return sorted(self.posterior.draws, key=lambda name: not name.startswith("treatment_effect"))

    def draws(self, name: str = POOLED) -> Floats:
        """Return equally weighted posterior draws of a population parameter.

        Parameters
        ----------
        name : str
            One of `parameters`. The default is the pooled effect.

        Returns
        -------
        numpy.ndarray
            The draws, of shape (N,).
        """
        return self.posterior.draws[self._known(name)].copy()

    def marginal(self, name: str = POOLED) -> Marginal:
        """Return a parameter's marginal posterior, as a mixture of normals if possible and otherwise as draws."""
        return _marginal(self.model, self.posterior, self._known(name))

    def _known(self, name: str) -> str:
        """Return the parameter's name, or raise `KeyError` if the model has no such parameter."""
        if name not in self.parameters:
            raise KeyError(f"{name} is not in this model, which has: {', '.join(self.parameters)}")
        return name

    def estimate(self, name: str = POOLED) -> Estimate:
        """Return a parameter's posterior median and credible interval.

        Parameters
        ----------
        name : str
            One of `parameters`. The default is the pooled effect.

        Returns
        -------
        Estimate
            The median (`value`), `lower` and `upper`.
        """
        return self._effect if name == POOLED else estimate(self.marginal(name), self.settings.interval)

    @cached_property
    def _effect(self) -> Estimate:
        """The estimate of the pooled effect, cached because most sentences use it."""
        return estimate(self.marginal(), self.settings.interval)

    @property
    def heterogeneity(self) -> Estimate:
        """The SD of true effects across the studies, including any variation with the length of follow-up."""
        return estimate(self.posterior.heterogeneity, self.settings.interval)

    @cached_property
    def medians(self) -> dict[str, Floats]:
        """Every parameter's posterior median, each of shape (1,) so that it can be used as a single draw."""
        return {name: quantiles(self.marginal(name), [0.5]) for name in self.model.priors}

    def study_draws(self, value: str = "effect") -> Floats:
        """Return posterior draws of each row's true effect, time trend or baseline imbalance.

        Parameters
        ----------
        value : {"effect", "trend", "imbalance"}
            Effects follow the sign convention of the pooled effect.

        Returns
        -------
        numpy.ndarray
            Of shape (K rows, N draws).
        """
        if value not in STUDY_VALUES:
            raise KeyError(f"{value} is not one of a study's values, which are: {', '.join(STUDY_VALUES)}")
        index = STUDY_VALUES.index(value)
        values = _study_values(self.model, self.posterior)[index]
        return values * (self.model.signs[:, None] if index == THETA else 1.0)

    def study_effects(self) -> pd.DataFrame:
        """Return a table that summarises each row's true effect, in the order of the data."""
        studies = self.model.studies
        names = {"study_id": [study.id for study in studies], "design": [study.design for study in studies]}
        return pd.DataFrame({**names, **describe(self.study_draws(), self.settings.interval)})

    def parameter_summary(self) -> pd.DataFrame:
        """Return a table that summarises the posterior of each population parameter."""
        level, names = self.settings.interval, self.parameters
        return pd.DataFrame({"parameter": name, **describe(self.marginal(name), level)} for name in names)

    def at_level(self, interval: float | None) -> "Fit":
        """Return this fit with intervals of another level, without refitting. None keeps the present level."""
        if interval is None:
            return self
        return replace(self, analysis=self.analysis.with_settings(interval=interval))

    def summary(self, prob: float | None = None) -> pd.DataFrame:
        """Summarise the population parameters, and then each row's true effect.

        Parameters
        ----------
        prob : float, optional
            The level of the intervals. The default is the setting `interval`.

        Returns
        -------
        pandas.DataFrame
            One row for each quantity.
        """
        fit = self.at_level(prob)
        studies = fit.study_effects()
        studies.insert(0, "parameter", [f"treatment_effect[{name}]" for name in studies["study_id"]])
        return pd.concat([fit.parameter_summary(), studies], ignore_index=True)[list(studies.columns)]

    @property
    def design_counts(self) -> dict[Design, int]:
        """The number of included studies of each design. A study with several rows counts once."""
        counts = Counter(design for _, design in {(row.name, row.design) for row in self.model.studies})
        return {design: counts[design] for design in DESIGNS}

    @property
    def study_count(self) -> str:
        """The number of studies as text: "50 studies", "48 studies, 120 rows" or "9 of 10 studies"."""
        rows, names = self.model.studies, tables.study_names(self.analysis.data.table)
        named = {*names.values(), *self.analysis.left_out_rows.values()} - {"", None}
        used, total = len(by_study(rows)), len(named)
        count = f"{used:,} of {total:,}" if used < total else f"{used:,}"
        studies = f"{count} {'study' if count == '1' else 'studies'}"
        return f"{studies}, {len(rows):,} rows" if len(rows) > used else studies

    @property
    def mixed_directions(self) -> bool:
        """Whether higher scores are better in some studies and lower scores in others."""
        return self.model.by_direction

    @property
    def benefit(self) -> Direction | None:
        """The direction of a beneficial effect, if known. The table's column overrides the setting."""
        if self.mixed_directions:
            return "higher"
        return next((row.direction for row in self.model.studies if row.direction), self.settings.benefit)

    @property
    def claimed_direction(self) -> Direction:
        """The direction of the conclusion: as stated, or else that of benefit, or else that of the estimate."""
        stated = self.settings.conclusion or self.benefit
        return stated or ("higher" if self.estimate().value > 0 else "lower")

    @property
    def boundary(self) -> float:
        """The smallest effect that matters, signed in the direction of the conclusion."""
        return self.settings.threshold * (1 if self.claimed_direction == "higher" else -1)

    @property
    def sentence(self) -> str:
        """The headline sentence, which gives the pooled effect and its interval."""
        return effect_sentence(self.estimate(), self.settings, self.mixed_directions, self.units)

    @cached_property
    def absolute_effect(self) -> AbsoluteEffect | None:
        """The pooled ratio applied to `control_risk` or `control_rate`, or None if there is none to apply it to."""
        return (
            None if self.mixed_directions else absolute_effect(self.analysis, self.estimate(), self.benefit)
        )

    @property
    def absolute_sentences(self) -> list[str]:
        """The absolute effect and the number needed to treat in words, and which of two results they belong to."""
        if not self.absolute_effect:
            return []
        verb = "allow" if self.settings.regression_to_mean else "do not allow"
        which = [f"These numbers {verb} for regression to the mean."] if self.second_result else []
        return [*self.absolute_effect.sentences(self.units), *which]

    @cached_property
    def second_result(self) -> "Fit | None":
        """The live fit with the opposite assumption about regression to the mean, if its conclusion differs.

        Unless the main analysis allows for regression to the mean, it is tried only if the groups start apart.
        """
        return self._second_result(live_fit)

    def _second_result(self, fit_of: Callable[[Analysis], "Fit"]) -> "Fit | None":
        own = self.settings.regression_to_mean
        suspected = bool(own) or start_apart(self.model, self.posterior.draws)
        # The baselines of change-score studies are only in the second model, so it must say if they start apart.
        if not (
            suspected
            or any(row.has_changes_and_baselines and not row.randomised for row in self.model.studies)
        ):
            return None
        try:
            other = variant(self, fit_of, regression_to_mean=0 if own else expected_regression(self.model))
        except FitError:
            return None
        if not (suspected or start_apart(other.model, other.posterior.draws)):
            return None
        return other if self._disagrees_at(0, other) or self._disagrees_at(self.boundary, other) else None

    def _disagrees_at(self, line: float, other: "Fit") -> bool:
        """Whether an end of the pooled interval is on the other side of this value in the other fit."""
        own, its = self.estimate(), other.estimate()
        return (own.lower > line, own.upper < line) != (its.lower > line, its.upper < line)

    @property
    def headline(self) -> list[str]:
        """The result in one sentence or, if there is a `second_result`, a heading and two paragraphs."""
        if not (other := self.second_result):
            return [self.sentence]
        size = self.units.chosen_size(self.boundary, self.mixed_directions)
        threshold = "" if self._disagrees_at(0, other) else size
        return double_headline(self.sentence, other.sentence, self.settings, threshold)

    @property
    def caveats(self) -> list[str]:
        """The sentences that limit how far the result can be trusted."""
        return [text for texts in self._caveats.values() for text in texts]

    @cached_property
    def _caveats(self) -> dict[str, list[str]]:
        found = caveats.caveats_of(self.model, self.estimate(), self.estimate(NEW_STUDY))
        if self.settings.priors.chosen() and self.prior_conflicts:
            return {"A prior that the studies contradict": self.prior_conflicts} | found
        return found

    @cached_property
    def prior_conflicts(self) -> list[str]:
        """One warning that describes every conflict between a prior and the data, or none."""
        wide = baseline_fit(self, ["priors"]) if self.settings.priors.chosen() else self
        level = max(self.settings.interval, LEAST_LEVEL)
        found = parameter_ranges.prior_conflicts(self.model, wide.marginal, level)
        return caveats.conflict_warning(self.model, found, replace(self.units, level=level))

    @property
    def doubts(self) -> list[str]:
        """The warnings about numbers in the table that may be mistakes."""
        return [f"Check your data. {each}" for each in self.analysis.data_warnings]

    @property
    def warnings(self) -> dict[str, list[str | DataWarning]]:
        """Every warning, under a heading for its kind: first the caveats, then the warnings about the data."""
        groups: dict[str, list[str | DataWarning]] = {kind: [*texts] for kind, texts in self._caveats.items()}
        for warning in self.analysis.data_warnings:
            groups.setdefault(caveats.data_heading(warning.code), []).append(warning)
        return groups

    @property
    def departures(self) -> str | None:
        """A sentence that lists the settings which differ from their defaults, or None if none does."""
        return departures.departures_of(self.model, self.units, self.analysis.left_out)

    @property
    def assumptions(self) -> list[str]:
        """Sentences that state what is assumed about time trends and baseline imbalance."""
        return bias_sentences(self.model, self.units)

    @property
    def notes(self) -> list[str]:
        """Every warning, followed by a sentence for each conversion or adjustment that was made."""
        return [*self.doubts, *self.caveats, *notes_of(self.analysis, self.model, self.units)]

    def to_dict(self) -> dict[str, Any]:
        """Return the results as the JSON-ready dictionary that docs/api.md describes."""
        diagnostics = {k: v for k, v in asdict(self.posterior.diagnostics).items() if v not in (None, {})}
        diagnostics["interval_error"] = self.posterior.interval_error
        return {
            "engine": self.posterior.engine,
            "scale": self.settings.scale,
            "interval": self.settings.interval,
            "studies": self.design_counts,
            "rows": len(self.model.studies),
            "parameters": self.parameter_summary().set_index("parameter").to_dict("index"),
            "covariate_centers": {str(term): term.center for term in self.model.regression.slopes.values()},
            "study_effects": self.study_effects().to_dict("records"),
            "diagnostics": {"ok": True, **diagnostics},  # an engine raises rather than return a failed fit
            "notes": self.notes,
            "absolute_effect": self.absolute_effect and self.absolute_effect.to_dict(),
            "second_result": (other := self.second_result)
            and {"regression_to_mean": other.settings.regression_to_mean, **asdict(other.estimate())},
        }

    @property
    def details(self) -> str:
        """What `print(fit)` leaves out, one item to a line: each warning, note and assumption, and the sampler."""
        engine = "Stan" if self.posterior.engine == "stan" else "The live engine"
        sampler = f"{engine} converged; effective sample size {self.posterior.diagnostics.ess:,.0f}."
        return "\n".join(f"- {text}" for text in dict.fromkeys([*self.notes, *self.assumptions, sampler]))

    def __repr__(self) -> str:
        counts = ", ".join(f"{n} {DESIGN_LABELS[d].lower()}" for d, n in self.design_counts.items() if n)
        lines = [
            *self.headline,
            f"This is based on {self.study_count} ({counts}).",
            f"The predicted effect in a new study is {self.common_units.full(self.estimate(NEW_STUDY))}.",
            *self.absolute_sentences,
            *uninformative_sentences(self.analysis),
            *filter(None, [self.departures]),
        ]
        if self.boundary and self.units.display.log_axis:
            lines.append(
                f"The smallest effect that matters is {self.units.named(self.units.exact(self.boundary))}, "
                f"because threshold={self.settings.threshold:.3g} is the size of a natural logarithm."
            )
        if other := self.second_result:
            lines.append(
                f"For the second result in full, set regression_to_mean={other.settings.regression_to_mean:g}."
            )
        if groups := self.warnings:
            lines += ["", f"Warnings ({sum(map(len, groups.values()))}):"]
            lines += [f"- {heading} ({len(group)}): {_in_brief(group)}" for heading, group in groups.items()]
        lines += ["", *unstated_allocation_sentences(self.model)]
        lines += ["fit.details, or metadid fit --details, lists every assumption, note and warning."]
        return "\n".join(lines)


def _in_brief(warnings: list[str | DataWarning]) -> str:
    """Return the text of one kind's warnings, or only the rows concerned if there are several data warnings."""
    rows = dict.fromkeys(row for each in warnings if isinstance(each, DataWarning) for row in each.studies)
    return f"{listed(list(rows), 3)}." if rows and len(warnings) > 1 else " ".join(map(str, warnings))


def fit_analysis(analysis: Analysis) -> Fit:
    """Fit with the engine that the settings name. Raises `DataError`, `FitError` or `StanUnavailable`."""
    if analysis.settings.engine == "live":
        return live_fit(analysis)
    model = model_of(analysis)
    return Fit(analysis, model, stan.sample_posterior(model))


def live_fit(analysis: Analysis) -> Fit:
    """Fit with the live engine, whatever the settings name. Identical requests are computed once."""
    return Fit(analysis, *_live(cache_key(analysis)))


def model_of(analysis: Analysis) -> Model:
    """Return the model for an analysis, from a cache if it has been built before."""
    return _model(cache_key(analysis))


def cache_key(analysis: Analysis) -> Analysis:
    """Return the analysis with the settings that cannot change the draws reset, for use as a cache key."""
    return Analysis(analysis.data, analysis.settings.reset((*WordingSettings.model_fields, "engine")))


def _bytes_held(model: Model) -> int:
    """Estimate the memory that a cached model occupies, in bytes."""
    return len(model.studies) * (5_000 + 100 * len(model.coefficients))


@memo(64, weigh=_bytes_held, maxbytes=60_000_000)
def _model(analysis: Analysis) -> Model:
    """Return the analysis's prepared model, and cache it."""
    return prepared_model(analysis)


@memo(256, weigh=lambda result: _bytes_held(result[0]) + result[1].nbytes, maxbytes=150_000_000)
def _live(analysis: Analysis) -> tuple[Model, Posterior]:
    """Return the analysis's model and its posterior from the live engine, and cache them."""
    model = _model(analysis)
    return model, live.sample_posterior(model)


@memo(128)
def _marginal(model: Model, posterior: Posterior, name: str) -> Marginal:
    """Return the marginal posterior of the named parameter, and cache it."""
    return posterior.marginal(model, name)


@memo(32, weigh=lambda values: values.nbytes)
def _study_values(model: Model, posterior: Posterior) -> Floats:
    """Draw every row's effect, trend and imbalance, (3, K, N), in batches that limit memory use."""
    count = len(model.studies)
    draws = posterior_predictive.thinned(posterior.draws, max(STUDY_DRAW_BUDGET // count, 500))
    rng, size = np.random.default_rng([model.settings.seed, 2]), max(STUDY_DRAW_BLOCK // count, 1)
    blocks = ({n: x[i : i + size] for n, x in draws.items()} for i in range(0, len(draws[POOLED]), size))
    values = [
        posterior_predictive.draw_study_values(model, block, rng)[..., : len(STUDY_VALUES)]
        for block in blocks
    ]
    return np.concatenate(values).T


def variant(fit: Fit, fit_of: Callable[[Analysis], Fit] = live_fit, /, **changes: Any) -> Fit:
    """Return the live fit with these settings changed, or `fit` itself if no change can affect the result."""
    matter = {
        name: value
        for name, value in changes.items()
        if getattr(fit.settings, name) != value and not disabled_reason(name, fit.model.studies, fit.settings)
    }
    return fit_of(fit.analysis.with_settings(**matter)) if matter else fit


def baseline_fit(fit: Fit, names: Iterable[str]) -> Fit:
    """Return the live fit with the named settings at their defaults, or `fit` itself if that fit fails."""
    try:
        return live_fit(Analysis(fit.analysis.data, fit.settings.reset(names)))
    except (DataError, FitError):
        return fit
