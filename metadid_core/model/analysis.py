"""An analysis: a table of studies with its settings. It is immutable, so it can be cached, saved and undone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from metadid_core.model.normalisation import with_study_baselines
from metadid_core.model.priors import Preset, exchanged, preset_priors
from metadid_core.model.scales import Scale
from metadid_core.model.settings import Settings
from metadid_core.studies import Comparison, Dataset, DataWarning, ScaleName, check, find_warnings, tables


@dataclass(frozen=True)
class Analysis:
    """A table of studies, as it was typed, and the settings with which to fit it."""

    data: Dataset
    settings: Settings = field(default_factory=Settings)

    def with_settings(self, /, **changes: Any) -> "Analysis":
        """Return a copy with these settings changed. Raises `DataError` if one is not valid."""
        return Analysis(self.data, self.settings.replace(**changes))

    def with_preset(self, preset: Preset) -> "Analysis":
        """Return a copy whose priors with units are those of this preset."""
        return self.with_settings(priors=exchanged(self.settings.priors, preset_priors(preset, self.unit)))

    def with_data(self, data: Dataset) -> "Analysis":
        """Return a copy for an edited table, without the exclusions and covariates that name rows or columns that
        are gone.
        """
        checked, settings = check(data), self.settings
        ids, columns = set(checked.ids), checked.extra_columns
        return Analysis(data, settings).with_settings(
            exclude=[name for name in settings.exclude if name in ids],
            **{
                own: [name for name in names if name in columns]
                for own, names in settings.chosen_columns.items()
            },
        )

    @property
    def studies(self) -> tuple[Comparison, ...]:
        """The included rows that have no problem and that say something about the effect.

        Each has any baseline that its study gives on another row, and is randomised only if its study has a control.
        """
        excluded = {*self.settings.exclude, *(row.id for row in self.uninformative)}
        rows: Sequence[Comparison] = _randomised_if_controlled(check(self.data).studies)
        rows = rows if self.settings.match_r else with_study_baselines(rows)
        return tuple(row for row in rows if row.id not in excluded)

    @property
    def uninformative(self) -> list[Comparison]:
        """The rows that are left out because, say, nobody in their study had an event."""
        return list(_uninformative(self.data, self.settings.analysis_scale, self.settings.exclude))

    @property
    def left_out_rows(self) -> dict[str, str | None]:
        """Map each excluded row's id to its study's name, or to None if other rows of that study are used.

        An incomplete row that only repeats the name of another is omitted, since no study is lost with it.
        """
        names = tables.study_names(self.data.table)
        excluded = set(self.settings.exclude).difference(_incomplete_repeats(self.data))
        used = {names[row.id] for row in self.studies}
        lost = {row: name or row for row, name in names.items() if name not in used}
        return {row: lost.get(row) for row in names if row in excluded}

    @property
    def left_out(self) -> list[str]:
        """The names of what is excluded: a study's name if all of its rows are, and otherwise each row's name."""
        studies = self.left_out_rows
        return list(dict.fromkeys(studies[row] or row for row in self.settings.exclude if row in studies))

    @property
    def data_warnings(self) -> tuple[DataWarning, ...]:
        """The warnings about numbers in the included rows that may be mistakes."""
        return _data_warnings(self.data, self.settings.scale, self.settings.exclude)

    @property
    def unit(self) -> float:
        """The outcome's typical SD on the analysis's scale, of which the presets' widths are multiples."""
        return self.settings.analysis_scale.prior_unit(self.studies) if self.studies else 1.0


def _randomised_if_controlled(rows: Sequence[Comparison]) -> list[Comparison]:
    """Return the rows, taking a study that has no control group in the table as not randomised.

    Randomisation makes a group comparable only with its own controls, and such a study borrows those of others.
    """
    controlled = {row.name for row in rows if row.traits.has_control}
    return [
        replace(row, randomised=False) if row.randomised and row.name not in controlled else row
        for row in rows
    ]


def _incomplete_repeats(data: Dataset) -> Iterator[str]:
    """Yield the id of each incomplete row that has the name and labels of a complete row, or of an earlier one."""
    checked = check(data)
    complete = {row.id for row in checked.studies}
    for rows in checked.namesakes:
        ids = [checked.ids[row] for row in rows]
        incomplete = [row for row in ids if row not in complete]
        yield from incomplete[1:] if incomplete == ids else incomplete


@lru_cache(maxsize=32)  # so that moving a slider does not check the data again
def _data_warnings(data: Dataset, scale: ScaleName, exclude: tuple[str, ...]) -> tuple[DataWarning, ...]:
    return find_warnings(Analysis(data).with_settings(exclude=exclude, scale=scale).studies, scale)


@lru_cache(maxsize=16)  # since every reading of an analysis's studies needs it
def _uninformative(data: Dataset, scale: Scale, exclude: tuple[str, ...]) -> tuple[Comparison, ...]:
    """Return the included rows of events that say nothing about the effect on this scale."""
    excluded, alike = set(exclude), defaultdict(list)
    for row in check(data).studies:
        if row.has_events and row.id not in excluded:
            alike[row.name, row.measure, row.follow_up].append(row)
    return tuple(row for rows in alike.values() if not scale.is_informative(rows) for row in rows)


@dataclass(frozen=True)
class Scenario:
    """Settings kept under a name, to compare with others on the same data."""

    name: str
    settings: Settings
