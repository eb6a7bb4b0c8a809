"""The saved file: one JSON document with each outcome's data, settings and scenarios.

A change that an older file would not survive needs a new `VERSION`, a migration, and a sample in `tests/data/saved`.
"""

from dataclasses import fields, replace
from typing import Any, Literal, NoReturn

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from metadid_core.model import Analysis, Scenario, Settings, scale_conversion
from metadid_core.review import migration
from metadid_core.review.old_imports import OldSource, with_old_source
from metadid_core.review.outcome import ForestChoices, OutcomeAnalysis, Source, SourceRow
from metadid_core.review.review import MAX_OUTCOMES, TOO_MANY_OUTCOMES, Review, outcome_key
from metadid_core.studies import DataError, Dataset, ScaleName, Table, limits, listed

FORMAT, VERSION = "metadid analysis", 3
MAX_SCENARIOS = 1_000
# More than the largest table needs. Their marks are counted first, which builds nothing.
MAX_VALUES, MAX_LISTS = 6_000_000, 250_000
_ANOTHER_COPY = "Open another copy of it, or import the table of studies again."


class _Outcome(BaseModel, extra="forbid", allow_inf_nan=False):
    settings: Settings
    scenarios: tuple[Scenario, ...]
    measure: ScaleName | None = None
    unanswered: tuple[Literal["benefit", "threshold"], ...] = ()
    stated: tuple[scale_conversion.Stated, ...] = ()
    other_scales: tuple[migration.ScaleChoices, ...] = Field(default=(), exclude=True)  # only in version 2
    dismissed: tuple[str, ...] = ()
    reasons: tuple[tuple[str, str], ...] = ()
    origin: str = ""
    forest: ForestChoices = ForestChoices()
    source_rows: tuple[SourceRow, ...] = ()
    data: Dataset


class _Heading(BaseModel):
    """A class of its own, so that these come first in the file."""

    format: str
    version: int
    title: str = ""


class _File(_Outcome, _Heading):
    """The first outcome, and then any others."""

    more_outcomes: tuple[_Outcome, ...] = ()
    sources: tuple[Source, ...] = ()
    source: OldSource | None = Field(default=None, exclude=True)  # only in version 2

    @property
    def outcomes(self) -> tuple[_Outcome, ...]:
        """Return all saved outcomes, starting with the one stored at the top level."""
        return (self, *self.more_outcomes)


_BESIDE_THE_ANALYSIS = [part.name for part in fields(OutcomeAnalysis) if part.name != "analysis"]


def dumps(review: Review, *, with_imported_file: bool = False) -> bytes:
    """Serialise a review as JSON.

    Default settings are written too, because a later release may change them. The imported file is included
    only on request, because it may hold more than the user means to share.
    """
    sources = tuple(each if with_imported_file else replace(each, file="") for each in review.sources)
    first, *more = (
        {"data": work.analysis.data, "settings": work.settings, **_parts(work)} for work in review.outcomes
    )
    others = tuple(_Outcome(**outcome) for outcome in more)
    file = _File(
        format=FORMAT, version=VERSION, title=review.title, **first, more_outcomes=others, sources=sources
    )
    return file.model_dump_json(indent=1).encode()


def loads(content: bytes, *, data_from: bytes | None = None) -> Review:
    """Read a saved review, migrating older formats.

    `data_from` is a second file that holds the data, as in a browser's copy. Raises `DataError` for a file
    that is damaged, of another kind, too large or from a newer release.
    """
    file, first_model = _file(content)
    holder = _file(data_from)[0] if data_from else file
    datasets = [outcome.data for outcome in holder.outcomes]
    if len(datasets) != len(file.outcomes):
        _damaged("its tables do not match its outcomes")
    pairs = list(zip(datasets, file.outcomes, strict=True))
    works = [OutcomeAnalysis(Analysis(data, own.settings), **_parts(own)) for data, own in pairs]
    if file.version == VERSION:
        return Review(tuple(works), sources=holder.sources, title=file.title)
    if file.version == 1:
        works = [migration.from_version_1(works[0].analysis, file.scenarios)]
    changed: dict[str, list[str]] = {}
    for place, (work, first, own) in enumerate(zip(works, first_model, file.outcomes, strict=False)):
        work = migration.from_version_2(migration.with_other_scales(work, own.other_scales))
        works[place] = work = migration.with_fittable_scenarios(work)
        replaced = migration.second_thresholds(own.other_scales) if own.settings.threshold else []
        for sentence in migration.corrected_defaults(work, file.version, first) + replaced:
            changed.setdefault(sentence, []).append(work.settings.outcome)
    notices = (f"{text} ({listed(names)})" if len(works) > 1 else text for text, names in changed.items())
    review = Review(tuple(works), corrections=tuple(notices))
    return with_old_source(review, holder.source) if holder.source else review


def _parts(outcome: OutcomeAnalysis | _Outcome) -> dict[str, Any]:
    """Return an outcome's saved fields other than its data and settings."""
    return {name: getattr(outcome, name) for name in _BESIDE_THE_ANALYSIS}


def _file(content: bytes) -> tuple[_File, list[bool]]:
    """Return the validated file and, for an older one, whether each outcome used the first release's model."""
    limits.require_file_size(len(content))
    if content.count(b",") > MAX_VALUES:
        raise DataError([limits.too_many("values", MAX_VALUES, _ANOTHER_COPY)])
    if content.count(b"[") + content.count(b"{") > MAX_LISTS:
        raise DataError([limits.too_many("rows, notes and other parts", MAX_LISTS, _ANOTHER_COPY)])
    document = _document(content.removeprefix(b"\xef\xbb\xbf"))  # Notepad may add a byte-order mark
    first_model = migration.drop_old_defaults(document) if document["version"] < 3 else []
    try:
        file = _File.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        _damaged(f"{'.'.join(map(str, first['loc']))[:80]}: {first['msg'].lower()}")
    if len(file.outcomes) > MAX_OUTCOMES:
        raise DataError([TOO_MANY_OUTCOMES])
    names, origins = zip(*((outcome_key(o.settings.outcome), o.origin) for o in file.outcomes), strict=True)
    if min(len(set(names)), len(set(origins))) < len(names):
        _damaged("two outcomes have the same name")
    for outcome in file.outcomes:
        _check_table(outcome.data.table)
        if len({scenario.name for scenario in outcome.scenarios}) < len(outcome.scenarios):
            _damaged("two scenarios have the same name")
        if len(outcome.scenarios) > MAX_SCENARIOS:
            raise DataError([limits.too_many("scenarios", MAX_SCENARIOS, _ANOTHER_COPY)])
    for imported in (each for source in (*file.sources, file.source) if source for each in source.outcomes):
        _check_table(imported.data.table)
    return file, first_model


def _document(content: bytes) -> dict[str, Any]:
    """Parse JSON, and check that it is a saved analysis in a version that this release can read."""
    try:
        document = from_json(content)
    except ValueError:
        if FORMAT.encode() in content[:200]:
            _damaged("it is cut short or garbled")
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        remedy = (
            "Choose a .json file from the Export screen. A table of studies is opened on the Data screen."
        )
        raise DataError.of("not_an_analysis", "This is not an analysis saved by metadid.", remedy)
    version = document.get("version")
    if type(version) is not int or version < 1:
        _damaged("it has no version number")
    if version > VERSION:
        cause = (
            f"This analysis was saved by a newer metadid (file version {version}; this one reads {VERSION})."
        )
        raise DataError.of("newer_format", cause, "Update metadid, and open it again.")
    return document


def _check_table(table: Table) -> None:
    """Raise `DataError` if a saved table is too large or is not rectangular."""
    if len(table.rows) > limits.MAX_STUDIES:
        raise DataError([limits.TOO_MANY_STUDIES])
    limits.require_shape(len(table.rows), len(table.columns))
    if len(set(table.columns)) < len(table.columns):
        _damaged("two columns have the same name")
    if any(len(row) != len(table.columns) for row in table.rows):
        _damaged("a row does not match the columns")


def _damaged(how: str) -> NoReturn:
    """Refuse a damaged file. `how` says what is wrong with it."""
    raise DataError.of(
        "damaged_analysis", f"This saved analysis is damaged ({how}).", _ANOTHER_COPY
    ) from None
