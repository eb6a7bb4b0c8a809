"""Writing into the table what only the user knows: how people were allocated, and which way is better."""

from collections.abc import Collection, Mapping

from metadid_core.studies import numbers, tables, words
from metadid_core.studies.checks import check
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.study import Study
from metadid_core.work import edits


def allocation_matters(study: Study) -> bool:
    """Whether the study can show baseline imbalance, or be biased by it."""
    return study.design == "rct" or (study.design == "did" and not study.reported)


def unknown_allocation(study: Study) -> bool:
    return study.randomised is None and allocation_matters(study)


def allocations(data: Dataset) -> dict[str, bool | None]:
    """Whether each study that may have a control group was randomised; None where the table does not say."""
    uncontrolled = {study.id for study in check(data).studies if study.design == "pp"}
    return {
        name: words.YES_NO.get(words.squash(cell))
        for name, cell in _column(data, "randomised").items()
        if name not in uncontrolled
    }


def with_answers(data: Dataset, column: str, answers: Mapping[str, str]) -> Dataset:
    """With this text in the column for each of these studies."""
    changes = {(row, column): answers[name] for row, name in enumerate(check(data).ids) if name in answers}
    return edits.edit(data, changes).data if changes else data


def with_blanks_as(data: Dataset, column: str, answer: str, but: Collection[str] = ()) -> Dataset:
    blank = [name for name, cell in _column(data, column).items() if numbers.is_missing(cell)]
    return with_answers(data, column, {name: answer for name in blank if name not in but})


def taken_as_not_randomised(data: Dataset) -> Dataset:
    """With "no" wherever a blank would be asked about."""
    irrelevant = {study.id for study in check(data).studies if not allocation_matters(study)}
    return with_blanks_as(data, "randomised", "no", but=irrelevant)


def _column(data: Dataset, column: str) -> dict[str, str]:
    records = zip(check(data).ids, tables.records(data.table), strict=True)
    return {name: record.get(column, "") for name, record in records if any(map(str.strip, record.values()))}
