"""Whether a blank in the column `randomised` could change the answer, and so must be asked about."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

from metadid_core.model.borrowing import Borrowing
from metadid_core.model.settings import Settings
from metadid_core.model.standardiser import pooled_sd
from metadid_core.studies.lists import listed
from metadid_core.studies.problems import Fix, Problem
from metadid_core.studies.study import Study

# A mean imbalance this many standard errors from zero is no accident of allocation.
CLEAR = 3
# In baseline SDs. Hundreds of studies can be sure of an imbalance that is too small to matter.
NEGLIGIBLE = 0.1


def randomisation_question(studies: Sequence[Study], settings: Settings) -> Problem | None:
    """Ask whether the unmarked post-only studies were randomised, if the answer could change the result.

    It could if no study measures baseline imbalance, or if those that do show a clear one.
    """
    borrowing, lenders = Borrowing(studies, settings), defaultdict(list)
    for study in filter(borrowing.measures_imbalance, studies):
        lenders[study.direction].append(study)
    level = {direction for direction, group in lenders.items() if not _clear_imbalance(group)}
    unmarked = [s for s in studies if s.randomised is None and borrowing.borrows_imbalance(s)]
    if not (doubtful := [study for study in unmarked if study.direction not in level]):
        return None
    if any(map(borrowing.guesses_imbalance, doubtful)):
        stake = "If not, they count for nothing, since no study measures an imbalance to correct them by"
    else:
        stake = "If not, they are charged with the clear baseline imbalance of the controlled before-after studies"
    borrow: dict[str, object] = {"baseline_imbalance": "estimated"}
    if borrowing.unidentified:
        borrow["allow_no_did"] = True
    return Problem(
        f"Were the post-only studies randomised? It is not said for {listed([s.id for s in doubtful])}. {stake}.",
        "Type yes or no for each in the column randomised, or answer for them all.",
        column="randomised",
        fixes=(
            Fix("They were randomised", (("baseline_imbalance", "fixed_zero"),)),
            Fix("They may have started apart", tuple(borrow.items())),
        ),
    )


def _clear_imbalance(studies: Sequence[Study]) -> bool:
    """Whether the studies' groups differ at baseline in one direction, by more than chance and by more than a
    trivial amount.

    Differences are in baseline SDs, so that the answer is the same on every scale.
    """
    gaps = np.array([(s.treatment.pre.mean - s.control.pre.mean) / pooled_sd(s, "pre") for s in studies])
    errors = np.sqrt([1 / s.treatment.size("pre") + 1 / s.control.size("pre") for s in studies])
    # The z-scores are capped, so that one huge study, or one typing error, cannot decide the answer.
    z_scores = np.clip(gaps / errors, -2 * CLEAR, 2 * CLEAR)
    return bool(abs(z_scores.sum()) > CLEAR * len(studies) ** 0.5 and abs(median(gaps.tolist())) > NEGLIGIBLE)
