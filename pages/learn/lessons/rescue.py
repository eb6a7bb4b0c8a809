"""Lesson 4: a biased literature, to which controlled before-after studies are added."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from metadid_core.wording.corrections import POOLED_MODEL
from pages.learn.lessons.both_models import Estimates, estimates
from pages.learn.lessons.lesson import Controls, SampleNumber, Stops
from pages.learn.lessons.world import World

DID_ALONE = "The added studies alone"
COUNTS = (0, 1, 2, 3, 4, 6, 8, 12)
WEAK = World(effect=-0.10, trend=-0.15, imbalance=-0.08, rct=10, pp=20)


class Rescue(Controls, frozen=True):
    """The controls of lesson 4."""

    did: Annotated[int, Stops(COUNTS, only=True)] = Field(0, title="Controlled before-after studies")
    sample: SampleNumber = 2  # the first is unlucky: its last interval only just holds the truth

    @property
    def world(self) -> World:
        """The simulation settings for these controls."""
        return replace(WEAK, did=self.did, seed=self.sample)


def growth(sample: int) -> dict[int, Estimates]:
    """Return the estimates for every number of added studies, so that moving the slider needs no new fit."""
    return {count: _step(Rescue(did=count, sample=sample).world) for count in COUNTS}


def _step(world: World) -> Estimates:
    """Return both models' estimates, and the estimate from the controlled before-after studies alone."""
    alone = estimates(replace(world, rct=0, pp=0)).get(POOLED_MODEL)
    return {**estimates(world), DID_ALONE: alone} if alone else estimates(world)
