"""Filter the studies by a column, such as risk of bias or year."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median_high

from metadid_core.engines import memo
from metadid_core.model import Value, regression
from metadid_core.results.fit import Fit
from metadid_core.results.risk_of_bias import domains
from metadid_core.results.sensitivity.refits import Progress, Refit, SensitivityResult, Sentences, leaving_out
from metadid_core.studies import Comparison, words

# A column of numbers with more values than this is cut in two; of a column of words, the rarest are merged.
MOST_GROUPS, MOST_NUMBERS = 12, 6
BLANK, OTHERS = "(blank)", "(rarer values)"
_RANDOMISED = {True: "randomised", False: "not randomised", None: "not stated"}


@dataclass(frozen=True)
class FilterColumn:
    """A column by which the studies can be filtered."""

    name: str
    cells: tuple[Value | None, ...]  # one for each included study

    @property
    def cuts(self) -> list[float]:
        """The values at which a numeric column can be split in two. Empty for a column of categories."""
        numbers = sorted({cell for cell in self.cells if isinstance(cell, float)})
        return numbers[1:] if len(numbers) > MOST_NUMBERS else []

    @property
    def middle(self) -> float:
        """The default cut, which is near the median."""
        return max(median_high(cell for cell in self.cells if isinstance(cell, float)), self.cuts[0])

    def groups(self, cut: float | None = None) -> dict[str, list[int]]:
        """Return the row indices of each group, by the group's name. A `cut` splits numbers into two groups."""
        members, unit = defaultdict(list), " weeks" * (self.name == "follow_up")
        for place, cell in enumerate(self.cells):
            if cut is not None and isinstance(cell, float):
                limit = regression.as_text(cut) + unit
                members[f"below {limit}" if cell < cut else f"{limit} or more"].append(place)
            else:
                members[BLANK if cell is None else regression.as_level(cell) + unit].append(place)
        if len(members) > MOST_GROUPS:
            rare = sorted(members, key=lambda name: -len(members[name]))[MOST_GROUPS - 1 :]
            members[OTHERS] = [place for name in rare for place in members.pop(name)]

        def rank(name: str) -> tuple[bool, bool, Value]:
            """Put numbers first, then words, then the blank and merged groups."""
            cell = self.cells[members[name][0]]
            last = name in (BLANK, OTHERS)
            return (last, False, cell) if isinstance(cell, float) else (last, True, name)

        return {name: members[name] for name in sorted(members, key=rank)}


@dataclass(frozen=True, eq=False)
class Subsets(SensitivityResult):
    """The results of fitting subsets of the studies."""

    subsets: list[Refit]
    heading = "Studies"

    @property
    def refits(self) -> list[Refit]:
        """The main analysis, followed by each subset."""
        return [self.main, *self.subsets]

    def sentences(self) -> Sentences:
        return self._answer("subset", "subsets"), self._decisive("in"), self._range(), *self._exceptions()


@memo(16)
def columns(fit: Fit) -> dict[str, FilterColumn]:
    """Find the columns in which the included studies differ.

    Parameters
    ----------
    fit : Fit
        The main analysis.

    Returns
    -------
    dict of str to FilterColumn
        The columns by name, with the user's own first. Pass one of them to `subsets`.
    """
    studies = fit.analysis.studies
    rows = [{**study.extras, **_standard_cells(study)} for study in studies]
    cells = {name: tuple(row[name] for row in rows) for name in rows[0]}
    for domain in domains(fit.analysis):
        if not any(isinstance(cell, float) for cell in cells[domain.name]):
            cells[domain.name] = tuple(cell or None for cell in domain.cells)  # here ? and - are no blanks
    cells = {name: words.as_usually_spelt(column) for name, column in cells.items()}
    return {name: FilterColumn(name, column) for name, column in cells.items() if len(set(column)) > 1}


def count_among(studies: Sequence[Comparison], ids: Collection[str]) -> str:
    """Count the studies that these row ids belong to, as text: "7", or "7, with 12 rows"."""
    ids = set(ids)
    count = len({study.name for study in studies if study.id in ids})
    return f"{count:,}" if count == len(ids) else f"{count:,}, with {len(ids):,} rows"


def subsets(
    fit: Fit,
    column: FilterColumn,
    cut: float | None = None,
    only: bool = False,
    progress: Progress | None = None,
) -> Subsets:
    """Refit the analysis without each group of a column, or with each group alone.

    Parameters
    ----------
    fit : Fit
        The main analysis.
    column : FilterColumn
        One of `columns(fit)`.
    cut : float, optional
        Splits a numeric column into the values below it and the rest.
    only : bool
        Fit each group alone instead of leaving it out.
    progress : callable, optional
        Called with the number of fits done and their total. It cancels the work if it raises.

    Returns
    -------
    Subsets
        Its `verdict` gives the answer in words, and its `table()` every estimate.
    """
    names, steps = [study.id for study in fit.model.studies], []
    for group, places in column.groups(cut).items():
        gone = sorted(set(range(len(names))) - set(places)) if only else places
        count = count_among(fit.model.studies, [names[place] for place in places])
        label = f"{'Only' if only else 'Without'} {column.name}: {group} ({count})"
        steps.append((label, leaving_out(fit.analysis, [names[place] for place in gone])))
    return Subsets(fit, Refit.each(fit, steps, progress))


def _standard_cells(study: Comparison) -> dict[str, Value | None]:
    """Return a row's values in the built-in filter columns, such as design and number of participants."""
    sizes = [arm.n for arm in (study.control, study.treatment) if arm.n > 0]
    return {
        "design": study.traits.label.lower(),
        "randomised": _RANDOMISED[study.randomised],
        "direction": study.direction and f"{study.direction} is better",
        "number of participants": float(sum(sizes)) if sizes else None,
        "arm": study.arm or None,
        "measure": study.measure or None,
        "follow_up": study.follow_up,
    }
