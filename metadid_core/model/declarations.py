"""What a setting's declaration can say of it, beside its default, label and help."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from metadid_core.studies.study import Study

if TYPE_CHECKING:
    from metadid_core.model.settings import Settings

Test = Callable[[Sequence[Study], "Settings"], bool]


@dataclass(frozen=True)
class Belief:
    """It is one of the model's assumptions, on this `tab` of their screen. docs/model.md calls it `symbol`."""

    tab: str
    symbol: str = ""


@dataclass(frozen=True)
class Options:
    """Plain words for each of its values."""

    labels: Mapping[str, str]


@dataclass(frozen=True)
class Needs:
    """It can affect the result only if the included studies pass `test`; else `reason` says why not."""

    test: Test
    reason: str


@dataclass(frozen=True)
class Methods:
    """What a report's methods say of each value, where it can affect the result."""

    sentences: Mapping[Any, str]


@dataclass(frozen=True)
class Alternatives:
    """The values that a sensitivity analysis tries.

    `topic` completes "The conclusion depends on …".
    """

    topic: str
    labels: Mapping[Any, str]
