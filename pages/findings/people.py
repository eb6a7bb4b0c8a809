"""How many people a set of rows describes, counting each once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from metadid_core.model.settings import Settings
from metadid_core.model.shared_controls import sharing
from metadid_core.studies.study import Arm, Study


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


def people(rows: Sequence[Study], settings: Settings) -> People:
    """An arm counts at its largest, however often it was measured, and a shared control counts once."""
    arms: dict[tuple[str, str], list[Study]] = {}
    for row in rows:
        arms.setdefault((row.name, row.arm), []).append(row)
    # Each arm has a control of its own, until it is found to share one.
    control_of = {arm: arm for arm in arms}
    for group in sharing(rows, settings):
        same = {control_of[row.name, row.arm] for row in group}
        control_of |= {arm: min(same) for arm, control in control_of.items() if control in same}
    controls: dict[tuple[str, str], list[Arm]] = {}
    for arm, own in arms.items():
        controls.setdefault(control_of[arm], []).extend(row.control for row in own if row.design != "pp")
    treated = {arm: _largest(row.treatment for row in own) for arm, own in arms.items()}
    untreated = [_largest(group) for group in controls.values() if group]
    # In a crossover trial the treated are their own controls.
    sizes = [*(size for arm, size in treated.items() if not arms[arm][0].crossover), *untreated]
    return People(round(sum(sizes)), all(sizes), round(sum(treated.values())), round(sum(untreated)))


def _largest(arms: Iterable[Arm]) -> float:
    return max((arm.n for arm in arms if arm.n > 0), default=0)
