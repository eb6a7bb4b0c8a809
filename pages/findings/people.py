"""How many people a set of rows describes, counting each once."""

from collections.abc import Sequence
from dataclasses import dataclass

from metadid_core.model.settings import Settings
from metadid_core.model.ties import find_ties
from metadid_core.studies.study import Study


@dataclass(frozen=True)
class People:
    count: int
    complete: bool  # a published estimate may come without its numbers of people
    treated: int
    controls: int  # those of a crossover trial are among the treated too

    def __str__(self) -> str:
        if not self.count:
            return "–"
        return f"{self.count:,}" if self.complete else f"at least {self.count:,}"


def people(rows: Sequence[Study]) -> People:
    """Each group that the model tells apart counts once, at its largest, however often it was measured."""
    sizes: dict[int, float] = {}
    for row, (control, treated) in zip(rows, find_ties(rows, Settings()).people.tolist(), strict=True):
        if row.design == "pp":
            groups = {treated: row.treatment.n}
        elif row.crossover:  # the treated are their own controls
            groups = {control: row.control.n}
        else:
            groups = {control: row.control.n, treated: row.treatment.n}
        sizes |= {group: max(sizes.get(group, 0), n if n > 0 else 0) for group, n in groups.items()}
    return People(round(sum(sizes.values())), all(sizes.values()))
