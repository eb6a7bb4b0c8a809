"""The one value that says everything about an analysis: the cache key, the saved file and the app's state."""

from dataclasses import dataclass, field
from typing import Any

from metadid_core.model.presets import exchanged
from metadid_core.model.priors import Preset, preset_priors
from metadid_core.model.settings import Settings
from metadid_core.studies.checks import check
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.study import Study


@dataclass(frozen=True)
class Analysis:
    data: Dataset
    settings: Settings = field(default_factory=Settings)

    def with_settings(self, /, **changes: Any) -> "Analysis":
        return Analysis(self.data, self.settings.replace(**changes))

    def with_preset(self, preset: Preset) -> "Analysis":
        return self.with_settings(priors=exchanged(self.settings.priors, preset_priors(preset, self.unit)))

    def with_data(self, data: Dataset) -> "Analysis":
        """The same settings for edited data, less any mention of studies and columns that are gone."""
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
    def studies(self) -> tuple[Study, ...]:
        """The included studies whose rows have no problem."""
        excluded = set(self.settings.exclude)
        return tuple(study for study in check(self.data).studies if study.id not in excluded)

    @property
    def left_out(self) -> list[str]:
        """A study by its name where all its rows are left out, and otherwise those rows."""
        used = {study.name for study in self.studies}
        whole = {study.id: study.name for study in check(self.data).studies if study.name not in used}
        return list(dict.fromkeys(whole.get(name, name) for name in self.settings.exclude))

    @property
    def unit(self) -> float:
        """The yardstick of the presets."""
        return self.settings.analysis_scale.prior_unit(self.studies) if self.studies else 1.0


@dataclass(frozen=True)
class Scenario:
    """Settings kept under a name, to compare with others on the same data."""

    name: str
    settings: Settings
