"""What an older saved file meant, said in today's terms."""

from metadid_core.model.analysis import Analysis, Scenario
from metadid_core.model.first_release import kept_rules
from metadid_core.model.settings import Settings
from metadid_core.studies import tables, words
from metadid_core.studies.dataset import Dataset
from metadid_core.work import answers
from metadid_core.work.work import Work


def from_version_1(analysis: Analysis, scenarios: tuple[Scenario, ...]) -> Work:
    """It read blanks as answers, so those answers are written in. Its settings all count as chosen."""
    data = answers.taken_as_not_randomised(_with_one_direction(analysis.data))

    def pinned(settings: Settings) -> Settings:
        settings = settings.replace(
            exclude=tables.rows_called(data.table, settings.exclude),
            pp_trend_discrepancy=0,
            follow_up_slopes=False,
        )
        return settings.replace(
            first_release_model=any(kept_rules(Analysis(data, settings).studies, settings))
        )

    return Work.answered(
        Analysis(data, pinned(analysis.settings)),
        tuple(Scenario(scenario.name, pinned(scenario.settings)) for scenario in scenarios),
    )


def _with_one_direction(data: Dataset) -> Dataset:
    """Where the rows that gave a direction agreed, the others counted with them."""
    cells = tables.by_column(data.table).get("direction", ())
    given = {way for cell in cells if (way := words.DIRECTION_WORDS.get(words.squash(cell)))}
    return answers.with_blanks_as(data, "direction", *given) if len(given) == 1 else data
