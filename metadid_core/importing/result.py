"""What applying a mapping gives: the table, and an account of everything that was done to the sheet."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from metadid_core.importing.mapping import CHOICES, ImportMapping
from metadid_core.studies.dataset import Dataset
from metadid_core.studies.problems import Problem, listed

#: How a remedy begins that names a field of the mapping. The dashboard has a control for each of those.
IN_THE_MAPPING = "In the mapping,"


@dataclass
class ImportResult:
    """The outcome of `apply_mapping`. Each step of the work adds to it.

    Attributes
    ----------
    data
        The table of studies with its notes. It is only a preview while there are `problems`.
    problems
        What the mapping leaves unsettled. Faults in one study's numbers are left to the table's checks.
    origins
        For each row of the table, the sheet's rows that it came from, and what was done to them.
    left_out
        By reason, the sheet's rows that reach no row of the table.
    findings
        For each of `CHOICES` that this sheet calls for, why it does.
    units
        By outcome, the units that its rows give.
    faulty_cells
        By row and column, the cells that must be corrected before they can be converted, with the cause.
    notes, warnings
        Sentences about the whole sheet. The warnings are shown before an import, and become notes too.
    """

    mapping: ImportMapping
    data: Dataset = field(default_factory=Dataset)
    problems: list[Problem] = field(default_factory=list)
    origins: list[tuple[list[int], list[str]]] = field(default_factory=list)
    left_out: dict[str, list[int]] = field(default_factory=dict)
    findings: dict[str, str] = field(default_factory=dict)
    units: dict[str, list[str]] = field(default_factory=dict)
    faulty_cells: dict[tuple[int, str], str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def choice(self, name: str, finding: str) -> str:
        """The mapping's decision on something that was found. If it has none, that is a problem."""
        option = self.mapping.choices.get(name, "")
        if name not in self.findings and not option:
            options = " or ".join(f'"{option}"' for option in CHOICES[name] if option != "later")
            self.problems.append(Problem(finding, f"{IN_THE_MAPPING} set choices.{name} to {options}."))
        self.findings.setdefault(name, finding)
        return option

    def leave_out(self, rows: Iterable[int], reason: str) -> None:
        if rows := list(rows):
            self.left_out.setdefault(reason, []).extend(rows)

    def refuse_cell(self, row: int, column: str, cause: str) -> None:
        if (row, column) not in self.faulty_cells:
            self.faulty_cells[row, column] = cause
            self.problems.append(
                Problem(
                    f"Row {row}: {cause}",
                    f"{IN_THE_MAPPING} add a correction. Or correct the file.",
                    column=column,
                )
            )

    def exclusions(self) -> list[str]:
        """A sentence for each reason why rows were left out. The rows of people are counted, and not named."""
        sentences = []
        for reason, rows in self.left_out.items():
            count = "1 row of the sheet was" if len(rows) == 1 else f"{len(rows):,} rows of the sheet were"
            which = listed([str(row) for row in sorted(rows)[:12]] + [""] * (len(rows) - 12), most=12)
            named = "" if self.mapping.layout == "person" else f" (row{'s' * (len(rows) > 1)} {which})"
            sentences.append(f"{count} left out{named}: {reason}.")
        return sentences
