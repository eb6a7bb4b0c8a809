"""How many people a set of rows describes, counting each once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from metadid_core.model.settings import Settings
from metadid_core.model.ties import find_ties
from metadid_core.studies.study import Study


@dataclass(frozen=True)
class People:
    """The numbers of participants in a set of rows."""

    count: int
    complete: bool  # a published estimate may come without its numbers of people
    treated: int
    controls: int  # those of a crossover trial are among the treated too

    def __str__(self) -> str:
        if not self.count:
            return "–"
        return f"{self.count:,}" if self.complete else f"at least {self.count:,}"


def people(rows: Sequence[Study]) -> People:
    """Count the participants in these rows. A group that was measured several times counts once, at its largest."""
    treated, controls = defaultdict[int, float](float), defaultdict[int, float](float)
    crossing = set[int]()
    for row, (control, own) in zip(rows, find_ties(rows, Settings()).people.tolist(), strict=True):
        treated[own] = max(treated[own], row.treatment.n)  # NaN is never the larger
        if row.traits.has_control:
            controls[control] = max(controls[control], row.control.n)
        if row.crossover:  # the treated are their own controls
            crossing.add(own)
    sizes = [*(n for group, n in treated.items() if group not in crossing), *controls.values()]
    return People(round(sum(sizes)), all(sizes), round(sum(treated.values())), round(sum(controls.values())))
