"""The sentences of the tipping point analysis."""

from collections.abc import Sequence

from metadid_core.model.arrays import Floats
from metadid_core.wording.claim import Claim
from metadid_core.wording.printing import joined
from metadid_core.wording.units import ways

NO_UNCONTROLLED = (
    "No included study is uncontrolled, so no shift in their time trend can change the conclusion."
)
NO_TREND = (
    "Your assumptions give uncontrolled studies no time trend to shift. On Assumptions, "
    "choose “Shared across designs” for the time trend."
)
UNMEASURED = (
    "No study measures a time trend for the uncontrolled studies to differ from. Under Sweeps, "
    "vary the prior for the time trend instead."
)
ABSORBED = "Uncontrolled studies are allowed their own effect, which absorbs any shift in their time trend."
DOUBTED = (
    "Each shift is the difference expected before seeing the studies. "
    "The difference that the model then estimates can be smaller."
)
OUTWEIGHED = (
    "With a large shift, "
    "the uncontrolled studies disagree so much with the others that they get little weight."
)


def no_shift(claim: Claim) -> str:
    """Return the verdict for when every refit failed."""
    return f"The conclusion that {claim} {'holds' if claim.holds else 'does not hold'}, but no shift can be fitted."


def no_point(claim: Claim, shifts: Sequence[float]) -> str:
    """Return the verdict for when none of the shifts changes the conclusion."""
    stays = "holds with any" if claim.holds else "does not hold with any"
    low, high = claim.units.number(min(shifts)), claim.units.number(max(shifts))
    return (
        f"The conclusion that {claim} {stays} shift in the time trend of uncontrolled studies, "
        f"from {low} to {high} {claim.units.suffix}."
    )


def at_point(claim: Claim, shift: float, sloped: bool) -> str:
    """Return the verdict that states the tipping point. `sloped` says whether the trend has covariates."""
    changes = "would be lost" if claim.holds else "does not hold, but would"
    size = f"{claim.units.size(claim.units.number(abs(shift)))} {ways(claim.mixed_directions)[shift >= 0]}"
    return (
        f"The conclusion that {claim} {changes} if the time trend in uncontrolled studies were {size} "
        f"than in controlled ones{' like them' * sloped}."
    )


def untested(shifts: Sequence[str]) -> str:
    """Return a sentence listing the shifts at which the refit failed, or "" if there are none."""
    return f"No reliable result could be computed at a shift of {joined(shifts)}." if shifts else ""


def rough(claim: Claim, low: float, high: float) -> str:
    """Return a sentence saying that the tipping point is known only to lie between two shifts."""
    span = f"{claim.units.number(low)} and {claim.units.number(high)}"
    return (
        f"That figure is approximate, because no reliable result could be computed between shifts of {span}."
    )


def against_seen(claim: Claim, shift: float, seen: Floats, studies: int) -> str:
    """Return a sentence comparing the shift with how far the control groups' changes are from their mean."""
    if studies < 2:
        return "Too few studies measure a time trend to say how unusual that would be."
    count, most = int((abs(seen) >= abs(shift)).sum()), float(abs(seen).max())
    farthest = claim.units.size(claim.units.apart_from(most, abs(shift), most))
    which = "control groups" if studies == len(seen) else f"control changes, from {studies:,} studies,"
    arms = f"{f'{count:,}' if count else 'None'} of the {len(seen):,} {which}"
    differ = "differ" if count > 1 else "differs"
    return f"{arms} {differ} from the average time trend by that much or more. The largest difference is {farthest}."
