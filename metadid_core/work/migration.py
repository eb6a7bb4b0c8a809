"""What an older saved file meant, said in today's terms."""

from collections.abc import Sequence
from dataclasses import replace

from metadid_core.model.analysis import Analysis, Scenario
from metadid_core.model.first_release import kept_rules
from metadid_core.model.settings import COLUMN_SETTINGS, Settings
from metadid_core.studies import numbers, tables, words
from metadid_core.studies.columns import CLUSTERING, ROW_LABELS, as_covariate
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.rows import inferred_design, possible_designs
from metadid_core.work import answers, edits
from metadid_core.work.work import Work


def from_version_1(analysis: Analysis, scenarios: tuple[Scenario, ...]) -> Work:
    """It read blanks as answers, so those answers are written in. Its settings all count as chosen."""
    names = _own_names(analysis.data.table.columns)
    table = replace(analysis.data.table, columns=tuple(names.values()))
    data = _with_designs(replace(analysis.data, table=table))
    data = answers.taken_as_not_randomised(_with_one_direction(data))

    def pinned(settings: Settings) -> Settings:
        settings = settings.replace(
            exclude=tables.rows_called(data.table, settings.exclude),
            pp_trend_discrepancy=0,
            follow_up_slopes=False,
            **{own: [names.get(name, name) for name in getattr(settings, own)] for own in COLUMN_SETTINGS},
        )
        return settings.replace(
            first_release_model=any(kept_rules(Analysis(data, settings).studies, settings))
        )

    return Work.answered(
        Analysis(data, pinned(analysis.settings)),
        tuple(Scenario(scenario.name, pinned(scenario.settings)) for scenario in scenarios),
    )


def _own_names(columns: Sequence[str]) -> dict[str, str]:
    """Each column's name today. Those that have since been given a part in the model had none."""
    names: dict[str, str] = {}
    for column in columns:
        name = column
        while name.strip() in (*ROW_LABELS, *CLUSTERING, "crossover") or (name != column and name in columns):
            name = as_covariate(name.strip())
        names[column] = name
    return names


def _with_designs(data: Dataset) -> Dataset:
    """A row without a design had the fullest that its cells allowed, whatever that left unused."""
    changes: dict[tuple[int, str], str] = {}
    for row, record in enumerate(tables.records(data.table)):
        given = {name for name, cell in record.items() if not numbers.is_missing(cell)}
        possible = possible_designs(given)
        if "design" not in given and possible and possible[0] != inferred_design(given):
            changes[row, "design"] = possible[0]
    return edits.edit(data, changes).data if changes else data


def _with_one_direction(data: Dataset) -> Dataset:
    """Where the rows that gave a direction agreed, the others counted with them."""
    cells = tables.by_column(data.table).get("direction", ())
    given = {way for cell in cells if (way := words.DIRECTION_WORDS.get(words.squash(cell)))}
    return answers.with_blanks_as(data, "direction", *given) if len(given) == 1 else data
