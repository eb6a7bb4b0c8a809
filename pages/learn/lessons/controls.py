"""The controls of a lesson, declared once for its sliders and its link."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from metadid_core.model.argument_errors import validated

SampleNumber = Annotated[int, Field(ge=1, le=10**6)]


@dataclass(frozen=True)
class Stops:
    """The values that a slider offers, and the suffix shown after each. With `only`, no others are valid."""

    values: Sequence[float]
    suffix: str = ""
    only: bool = False

    def show(self, value: float) -> str:
        """Format a slider's value with its suffix."""
        return f"{value:g}{self.suffix}".replace("-", "−")


class Controls(BaseModel, frozen=True, extra="forbid"):
    """The base class for a lesson's controls, which are validated because a link can set them."""

    @classmethod
    def stops(cls) -> dict[str, Stops]:
        """Return the stops of each field that is shown as a slider."""
        fields = cls.model_fields.items()
        return {name: mark for name, field in fields for mark in field.metadata if isinstance(mark, Stops)}

    @model_validator(mode="after")
    def _on_the_sliders(self) -> Self:
        for name, stops in self.stops().items():
            if not min(stops.values) <= getattr(self, name) <= max(stops.values):
                raise ValueError(f"{name} is beyond its slider")
            if stops.only and getattr(self, name) not in stops.values:
                raise ValueError(f"{name} is not one of its slider's stops")
        return self

    def replace(self, **changes: object) -> Self:
        """Return a validated copy with some controls changed."""
        return validated(type(self), dict(self) | changes)
