"""Another arm, measure or follow-up of a study in the table, begun with what the two rows share."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from metadid_core.review import edits
from metadid_core.studies import numbers, tables
from metadid_core.studies.columns import BORROWED
from metadid_core.studies.dataset import Dataset, Entry, TypedArm, TypedCell
from metadid_core.studies.problems import DataError, Problem
from metadid_core.studies.study import Comparison, Group
from pages.data import study_entry
from pages.data.study_entry import convert, groups_of, times_of

Kind = Literal["arm", "measure", "follow_up"]
KIND_LABELS: dict[Kind, str] = {"arm": "arm", "measure": "measure", "follow_up": "follow-up"}


@dataclass(frozen=True)
class Further:
    """A new row that differs from `source` in its `kind` of label."""

    data: Dataset
    source: Comparison
    kind: Kind

    @cached_property
    def unlabelled(self) -> bool:
        """Whether the table has yet to say which arm, measure or follow-up the source is."""
        return not getattr(self.source, self.kind)

    def start(self) -> Entry:
        """Another arm shares the control group, another measure the people, another follow-up the baseline."""
        row = self._as_in_the_table()
        if self.kind == "arm":
            row = self._as_typed() or row
            controls = tuple(arm for arm in row.arms if arm.group == "control")
            return replace(row, arm="", arms=controls, clusters_treatment="")
        if self.kind == "measure":
            sizes = tuple(TypedArm(arm.group, arm.n, (), n_pre=arm.n_pre) for arm in row.arms)
            return replace(row, measure="", arms=sizes, icc="")
        # Not the sizes after treatment, since people drop out.
        baselines = (
            TypedArm(arm.group, "", tuple(cell for cell in arm.cells if cell.time == "pre"), n_pre=arm.n_pre)
            for arm in row.arms
        )
        return replace(row, follow_up="", arms=tuple(baselines))

    def added(self, entry: Entry, source_label: str = "") -> edits.Edited:
        """`source_label` is for the study's rows that lack one. Raises DataError for a faulty entry."""
        word, data, name = KIND_LABELS[self.kind], self.data, tables.canonical(self.source.name)
        if not getattr(entry, self.kind).strip() or (self.unlabelled and not source_label.strip()):
            cause = f"Each {word} of a study must be told from its others."
            raise DataError([Problem(cause, f"Say which {word} this is, and which is in the table.")])
        story, records = convert(entry), tables.records(data.table)
        labels: edits.Changes = {
            (row, self.kind): source_label
            for row, record in enumerate(records)
            if self.unlabelled
            and tables.canonical(record.get("study_id", "")) == name
            and numbers.is_missing(record.get(self.kind, ""))
        }
        if self.kind != "measure":
            story = self._with_marks(story)
        labelled = edits.edit(data, labels).data
        require_new(labelled, entry)
        grown = edits.appended(labelled, story).data
        return edits.Edited(grown, dict(enumerate(tables.names(grown.table))))

    def _with_marks(self, story: Dataset) -> Dataset:
        """The same measure runs the same way, and a borrowed SD stays one when it is copied."""
        (new,), old = tables.records(story.table), study_entry.row_called(self.data, self.source.id)
        copied = (
            column
            for column in self.source.borrowed
            if math.isclose(numbers.as_decimal(new.get(column, "")), numbers.as_decimal(old.get(column, "")))
        )
        marks = {(0, "direction"): self.source.direction or "", (0, BORROWED): " ".join(copied)}
        return edits.edit(story, marks).data

    def _as_typed(self) -> Entry | None:
        """In the paper's own terms, in which it will report the other arm too."""
        entry = next((entry for entry in self.data.entries if entry.study == self.source.id), None)
        if entry is None or entry.design != self.source.design or study_entry.edits_beyond(self.data, entry):
            return None
        return study_entry.up_to_date(self.data, entry)

    def _as_in_the_table(self) -> Entry:
        design = self.source.design
        entry = Entry("", design, tuple(map(self._arm, groups_of(design))))
        return study_entry.with_details(entry, study_entry.row_called(self.data, self.source.id))

    def _arm(self, group: Group) -> TypedArm:
        arm, write = getattr(self.source, group), numbers.write_unambiguously
        cells = (
            TypedCell(time, "sd", (write(getattr(arm, time).mean), write(getattr(arm, time).sd)))
            for time in times_of(self.source.design)
        )
        return TypedArm(group, write(arm.n), tuple(cells), write(arm.rho), write(arm.n_pre))


def require_new(data: Dataset, entry: Entry, but: str | None = None) -> None:
    """Raises DataError if nothing would tell the entry from a row of the table, other than the row `but`."""
    table = tables.join([data.table, convert(entry).table])
    *rows, new = zip(
        map(tables.canonical, tables.typed_names(table)),
        (p.label for p in tables.row_identities(table)),
        strict=True,
    )
    if any(row == new and name != but for row, name in zip(rows, tables.names(data.table), strict=True)):
        remedy = (
            "Give it another name if it is another study, or else say which arm, measure or follow-up it is."
        )
        raise DataError(
            [Problem("The table already has this study, and nothing tells the two apart.", remedy)]
        )
