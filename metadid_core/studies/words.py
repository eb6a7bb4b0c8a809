"""The everyday words that people type for a design, a group, a time, a direction, a scale, or yes and no."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from metadid_core.studies.study import Design, Direction, Group, ScaleName, Time

T = TypeVar("T")


@lru_cache(maxsize=4_000)
def squash(text: str) -> str:
    """Reduce text to lower-case letters and digits, so that variants of a spelling compare equal."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def one_spelling(words: Iterable[str]) -> dict[str, str]:
    """Map each word to the first of `words` that differs from it only in case or spaces."""
    first: dict[str, str] = {}
    return {word: first.setdefault("".join(word.casefold().split()), word) for word in words}


def as_usually_spelt(cells: Sequence[T]) -> tuple[T | str, ...]:
    """Replace each text cell with the commonest of the spellings that differ only in case or spaces."""
    counts = Counter(cell for cell in cells if isinstance(cell, str))
    usual = one_spelling(word for word, _ in counts.most_common())
    return tuple(usual[cell] if isinstance(cell, str) else cell for cell in cells)


def vocabulary(meanings: Mapping[T, str]) -> dict[str, T]:
    """Invert a mapping from meanings to comma-separated synonyms. The result's keys are passed through `squash`."""
    return {squash(word): meaning for meaning, words in meanings.items() for word in words.split(",")}


DESIGN_WORDS: dict[str, Design] = vocabulary(
    {
        "did": "did, difference in differences, difference in difference, diff in diff, dind, cba, baci, ppc,"
        "controlled before after, controlled before and after, controlled pre post, pre post control,"
        "pre post with control, pretest posttest control, pretest posttest control group,"
        "before after control impact, before after with control",
        "did_change": "did change, change, change score, change scores, change only, change from baseline,"
        "gain score, gain scores, did change scores",
        "rct": "rct, post only, posttest only, after only, post, endpoint, final values, post only rct,"
        "randomised controlled trial, randomized controlled trial, randomised trial, randomized trial",
        "pp": "pp, pre post, prepost only, pretest posttest, before after, before and after, uba,"
        "uncontrolled, uncontrolled before after, uncontrolled before and after, uncontrolled pre post,"
        "single arm, one arm, single group, one group, single group pre post, single arm pre post",
    }
)
GROUP_WORDS: dict[str, Group] = vocabulary(
    {
        "control": "control, controls, ctrl, ctl, ctr, con, cont, c, cg, comparison, comparator, placebo,"
        "sham, untreated, usual care, waitlist, waiting list, tau, control group, control arm",
        "treatment": "treatment, treated, treat, trt, tx, t, tg, intervention, int, ig, experimental, exp,"
        "e, eg, active, training, exposed, treatment group, intervention group, experimental group,"
        "treatment arm",
    }
)
TIME_WORDS: dict[str, Time] = vocabulary(
    {
        "pre": "pre, before, baseline, base, bl, pretest, initial, pre treatment, pre intervention",
        "post": "post, after, follow up, fu, final, endpoint, end, posttest, post treatment,"
        "post intervention",
        "change": "change, delta, diff, difference, cfb, chg, gain, change from baseline, change score",
    }
)
DIRECTION_WORDS: dict[str, Direction] = vocabulary(
    {
        "higher": "higher, high, increase, up, more, higher is better, higher better, increase is better",
        "lower": "lower, low, decrease, down, less, lower is better, lower better, decrease is better",
    }
)
_RATIO_WORDS: dict[str, ScaleName] = vocabulary(
    {
        "ratio_of_means": "ratio of means, rom, response ratio",
        "odds_ratio": "odds ratio, or",
        "risk_ratio": "risk ratio, rr, relative risk, prevalence ratio",
        "rate_ratio": "rate ratio, irr, incidence rate ratio",
    }
)
#: The names that say that a ratio is given as its logarithm. In ecology, lnRR is the log response ratio.
LOG_RATIO_WORDS: dict[str, ScaleName] = {
    log + word: scale for log in ("log", "ln") for word, scale in _RATIO_WORDS.items()
} | {"lnrr": "ratio_of_means"}
SCALE_WORDS: dict[str, ScaleName] = (
    _RATIO_WORDS
    | LOG_RATIO_WORDS
    | vocabulary(
        {
            "relative": "relative, fraction of baseline, proportion of baseline",
            "absolute": "absolute, raw, md, wmd, mean difference, raw mean difference",
            "smd": "smd, standardised, standardized, standardised mean difference, standardized mean difference,"
            "g, hedges g, d, cohens d",
        }
    )
)
YES_NO: dict[str, bool] = vocabulary(
    {
        True: "yes, y, true, t, 1, x, ja, oui, si, sí, wahr, vrai, randomised, randomized, rct",
        False: "no, n, false, f, 0, nein, non, falsch, faux, non randomised, non randomized, not randomised,"
        "not randomized, observational",
    }
)
CROSSOVER_WORDS: dict[str, bool] = {
    word: yes for word, yes in YES_NO.items() if not re.search("random|rct|observ", word)
} | vocabulary({True: "crossover", False: "parallel, parallel group, parallel groups"})
