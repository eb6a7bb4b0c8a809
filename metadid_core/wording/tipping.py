"""Where the trend of uncontrolled studies would change the verdict, in words."""

from collections.abc import Sequence

from metadid_core.model.arrays import Floats
from metadid_core.wording.claim import Claim
from metadid_core.wording.printing import joined
from metadid_core.wording.units import ways

NO_UNCONTROLLED = "No included study is uncontrolled, so no shift in their trend can change the conclusion."
NO_TREND = "Your assumptions give uncontrolled studies no trend to shift. Share it across designs first."
UNMEASURED = (
    "No study measures a trend for uncontrolled ones to differ from. Sweep the trend's prior instead."
)
ABSORBED = "Their design has an offset of its own, which absorbs any shift."
DOUBTED = "Each shift is the centre of a prior on that difference, so the fitted difference can be smaller."
OUTWEIGHED = "Shifted far, they disagree so much with the other studies that they lose their pull."


def no_shift(claim: Claim) -> str:
    return f"The conclusion that {claim} {'holds' if claim.holds else 'does not hold'}, but no shift can be fitted."


def no_point(claim: Claim, shifts: Sequence[float]) -> str:
    stays = "holds, and no shift undoes" if claim.holds else "does not hold, and no shift rescues"
    low, high = claim.units.number(min(shifts)), claim.units.number(max(shifts))
    return f"The conclusion that {claim} {stays} it, from {low} to {high} {claim.units.suffix}."


def at_point(claim: Claim, shift: float, sloped: bool) -> str:
    changes = "would be lost" if claim.holds else "does not hold, but would"
    size = f"{claim.units.size(claim.units.number(abs(shift)))} {ways(claim.mixed_directions)[shift >= 0]}"
    return (
        f"The conclusion that {claim} {changes} if the trend in uncontrolled studies were {size} "
        f"than in controlled ones{' like them' * sloped}."
    )


def untested(shifts: Sequence[str]) -> str:
    return f"No reliable result could be computed at a shift of {joined(shifts)}." if shifts else ""


def rough(claim: Claim, low: float, high: float) -> str:
    span = f"{claim.units.number(low)} and {claim.units.number(high)}"
    return f"That is rough, since no reliable result could be computed between shifts of {span}."


def against_seen(claim: Claim, shift: float, seen: Floats, studies: int) -> str:
    if studies < 2:
        return "Too few studies measure a trend to say how unusual that would be."
    count, most = int((abs(seen) >= abs(shift)).sum()), float(abs(seen).max())
    farthest = claim.units.size(claim.units.apart_from(most, abs(shift), most), named=False)
    which = "control arms" if studies == len(seen) else f"control changes, from {studies:,} studies,"
    arms = f"{f'{count:,}' if count else 'None'} of the {len(seen):,} {which}"
    strays = "stray" if count > 1 else "strays"
    return f"{arms} {strays} that far from the mean trend, either way; the farthest is {farthest} away."
