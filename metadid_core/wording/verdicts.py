"""The verdict of each sensitivity analysis: the answer, then its explanation. Unused sentences are empty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from metadid_core.model.arrays import Floats
from metadid_core.studies.display import Base
from metadid_core.wording.claim import HOLDS, Claim
from metadid_core.wording.units import joined, ways

Sentences = tuple[str, ...]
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
SLOPES_DIFFER = "The main analysis gives each slope a prior of its own. The sweep gives them all the same."
RHO_IS_LEARNED = (
    "The main analysis estimates missing correlations from reported ones. "
    "The sweep sets them to each value in turn."
)
DOUBT_RANGE = (
    "At 0, uncontrolled studies have the same average time trend as control groups. "
    "At the far right, only the controlled studies count."
)
NAMES_GONE = "It names a study or a column that the data no longer have."


@dataclass(frozen=True)
class Tally:
    """The estimates, disagreements and failures of a set of refits."""

    claim: Claim
    own: float  # the fit's own estimate
    estimates: list[tuple[str, float]]  # of the trials that could be fitted, each after its label
    disagreeing: list[str]  # the labels of those that disagree with the fit
    unfitted: int
    bases: list[Base]  # what their effects are shares of

    @property
    def values(self) -> list[float]:
        """The estimates of the successful refits."""
        return [value for _, value in self.estimates]


def overview(tally: Tally, topics: Sequence[str], naive_disagrees: bool) -> Sentences:
    """Return the verdict of the overview. `topics` are the choices on which the conclusion depends."""
    naive = f"The naive model would {'not ' if tally.claim.holds else ''}support it, but is shown only for comparison."
    return (
        _count(tally, "alternative", "alternatives"),
        f"It depends on {joined(topics, most=len(topics))}." if topics else "",
        _range(tally),
        *_exceptions(tally),
        naive if naive_disagrees else "",
    )


def combinations(tally: Tally, sampled: bool, flips: Mapping[str, tuple[int, int]]) -> Sentences:
    """Return the verdict of the specification curve. `flips` comes from `SpecificationCurve.flips`."""
    return (
        _count(tally, "combination", "combinations drawn at random" if sampled else "combinations"),
        _dependence(flips) if tally.disagreeing else "",
        _range(tally),
        *_exceptions(tally),
    )


def influence(tally: Tally) -> Sentences:
    """Return the verdict of the leave-one-out analysis."""
    when = "without" if len(tally.disagreeing) == 1 else "on leaving out any of these studies:"
    return (
        _count(tally, "analysis that leaves out a study", "analyses that leave out one study"),
        f"That changes {when} {_decisive(tally)}." if tally.disagreeing else "",
        _strongest(tally) if tally.estimates else "",
        *_exceptions(tally),
    )


def subsets(tally: Tally) -> Sentences:
    """Return the verdict of filtering the studies."""
    return (
        _count(tally, "subset", "subsets"),
        f"That changes in {_decisive(tally)}." if tally.disagreeing else "",
        _range(tally),
        *_exceptions(tally),
    )


def sweep(tally: Tally, statuses: Sequence[tuple[str, str]], setting: str, unit: str) -> Sentences:
    """Return the verdict of sweeping `setting`. `statuses` has each value's label and status, in order."""
    stretches = []
    for status, run in groupby(statuses, key=lambda stop: stop[1]):
        first, *rest = (label for label, _ in run)
        if status == HOLDS:
            stretches.append(f"from {first} to {rest[-1]}" if rest else f"at {first}")
    where = f"{joined(stretches, most=len(stretches))} {unit.removeprefix('% ')}".strip() if stretches else ""
    return (
        _count(tally, "value tried", "values tried"),
        f"It holds with “{setting}” {where}." if stretches and tally.disagreeing else "",
        tally.claim.span(tally.values),
        _unfitted(tally),
    )


def scenarios(tally: Tally) -> Sentences:
    """Return the verdict of comparing scenarios."""
    return _count(tally, "scenario", "scenarios"), _range(tally)


def _count(tally: Tally, one: str, many: str) -> str:
    """Say in how many refits the conclusion holds. `one` and `many` are the singular and plural for a refit."""
    total, against = len(tally.estimates), len(tally.disagreeing)
    subject = f"The conclusion that {tally.claim}"
    every = {1: f"the one {one}", 2: f"both {many}"}.get(total, f"all {total:,} {many}")
    some = f"{against:,} of {total:,} {many}" if total > 1 else every
    if tally.claim.holds:
        rest = f", but not in {some}" if against else f" and in {every}" if total else ""
        return f"{subject} holds in the main analysis{rest}."
    rest = f", but does in {some}" if against else f", and fails in {every} too" if total else ""
    return f"{subject} does not hold in the main analysis{rest}."


def _range(tally: Tally) -> str:
    return tally.claim.span([tally.own, *tally.values])


def _decisive(tally: Tally) -> str:
    return joined([f"“{label}”" for label in tally.disagreeing])


def _exceptions(tally: Tally) -> Sentences:
    """Return sentences on the refits that have another unit, and on those that failed."""
    units = tally.claim.units
    names = [name for base in tally.bases if (name := replace(units, base=base).name) != units.name]
    other = f"In {len(names):,} of these fits the unit is {' or '.join(dict.fromkeys(names))}."
    return other if names else "", _unfitted(tally)


def _unfitted(tally: Tally) -> str:
    if not (count := tally.unfitted):
        return ""
    if not tally.estimates:
        return "Nothing else can be fitted, so that is untested."
    return f"A further {count:,} cannot be fitted, and {'is' if count == 1 else 'are'} not counted."


def _strongest(tally: Tally) -> str:
    """Return a sentence naming the study whose omission moves the estimate most."""
    before, after = tally.claim.number(tally.own), list(map(tally.claim.number, tally.values))
    if after[0] != before:
        return f"“{tally.estimates[0][0]}” has the most influence: without it {before} becomes {after[0]}."
    barely = "" if set(after) == {before} else " by more than rounding"
    return f"No study moves the estimate from {before}{barely}."


def _dependence(flips: Mapping[str, tuple[int, int]]) -> str:
    """Return a sentence naming the choices that change the conclusion most and least often."""
    shares = {topic: flipped / pairs for topic, (flipped, pairs) in flips.items()}
    if not any(shares.values()):
        return "In the combinations tried, changing just one choice never changes the conclusion."
    most, least = max(shares, key=shares.__getitem__), min(shares, key=shares.__getitem__)
    counts = {topic: f"{flipped:,} of {pairs:,} times" for topic, (flipped, pairs) in flips.items()}
    tied = [topic for topic in shares if shares[topic] == shares[most]]
    depends = joined([f"{topic} ({counts[topic]})" for topic in tied], most=len(tied))
    rest = "" if least in tied else f", and least often with {least} ({counts[least]})"
    return f"Changing one choice at a time, the conclusion changes most often with {depends}{rest}."


def no_shift_fitted(claim: Claim) -> str:
    """Return the verdict for when every refit failed."""
    return f"The conclusion that {claim} {'holds' if claim.holds else 'does not hold'}, but no shift can be fitted."


def no_tipping_point(claim: Claim, shifts: Sequence[float]) -> str:
    """Return the verdict for when none of the shifts changes the conclusion."""
    stays = "holds with any" if claim.holds else "does not hold with any"
    low, high = claim.units.number(min(shifts)), claim.units.number(max(shifts))
    return (
        f"The conclusion that {claim} {stays} shift in the time trend of uncontrolled studies, "
        f"from {low} to {high} {claim.units.suffix}."
    )


def tipping_point_found(claim: Claim, shift: float, sloped: bool) -> str:
    """Return the verdict that states the tipping point. `sloped` says whether the trend has covariates."""
    changes = "would be lost" if claim.holds else "does not hold, but would"
    size = f"{claim.units.size(claim.units.number(abs(shift)))} {ways(claim.mixed_directions)[shift >= 0]}"
    return (
        f"The conclusion that {claim} {changes} if the time trend in uncontrolled studies were {size} "
        f"than in controlled ones{' like them' * sloped}."
    )


def untested_shifts(shifts: Sequence[str]) -> str:
    """Return a sentence listing the shifts at which the refit failed, or "" if there are none."""
    return f"No reliable result could be computed at a shift of {joined(shifts)}." if shifts else ""


def approximate_point(claim: Claim, low: float, high: float) -> str:
    """Return a sentence saying that the tipping point is known only to lie between two shifts."""
    span = f"{claim.units.number(low)} and {claim.units.number(high)}"
    return (
        f"That figure is approximate, because no reliable result could be computed between shifts of {span}."
    )


def compared_with_controls(claim: Claim, shift: float, seen: Floats, studies: int) -> str:
    """Return a sentence comparing the shift with how far the control groups' changes are from their mean."""
    if studies < 2:
        return "Too few studies measure a time trend to say how unusual that would be."
    count, most = int((abs(seen) >= abs(shift)).sum()), float(abs(seen).max())
    farthest = claim.units.size(claim.units.apart_from(most, abs(shift), most))
    which = "control groups" if studies == len(seen) else f"control changes, from {studies:,} studies,"
    arms = f"{f'{count:,}' if count else 'None'} of the {len(seen):,} {which}"
    differ = "differ" if count > 1 else "differs"
    return f"{arms} {differ} from the average time trend by that much or more. The largest difference is {farthest}."


def on_present_scale(scenarios: Sequence[str]) -> str:
    """Return a sentence saying that these scenarios were converted to the present scale, or "" if none was."""
    if not scenarios:
        return ""
    names, were = joined([f"“{name}”" for name in scenarios]), "were" if len(scenarios) > 1 else "was"
    return f"{names} {were} kept on another scale, and {were} converted to this one for the comparison."
