"""Annotations that attach screen, report and sensitivity information to a setting."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from metadid_core.studies.study import Comparison

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings


Test = Callable[[Sequence[Comparison], "Settings"], bool]


@dataclass(frozen=True)
class AssumptionControl:
    """Marks a setting as a control on this `tab` of the Assumptions screen. docs/model.md calls it `symbol`."""

    tab: str
    symbol: str = ""


@dataclass(frozen=True)
class Options:
    """The label for each value of a setting."""

    labels: Mapping[str, str]


@dataclass(frozen=True)
class Needs:
    """A condition for a setting to affect the result, and the `reason` to show when the studies fail `test`."""

    test: Test
    reason: str


@dataclass(frozen=True)
class Methods:
    """The sentence for a report's Methods for each value of a setting, used if the setting can affect the result."""

    sentences: Mapping[Any, str]


@dataclass(frozen=True)
class Alternatives:
    """The values that a sensitivity analysis tries.

    `topic` completes "The conclusion depends on …".
    """

    topic: str
    labels: Mapping[Any, str]
