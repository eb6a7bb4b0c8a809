"""Headings as terse as `mean1` or `MpreT`, or with a statistic in another language, spelled out for a guess."""

import re
from collections.abc import Iterator
from functools import lru_cache

from metadid_core.studies.words import GROUP_WORDS, TIME_WORDS, squash, vocabulary

_PIECES: dict[str, dict[str, str]] = {
    "statistic": vocabulary(
        {
            "n": "n, total",
            "mean": "m, mean, mn, avg, xbar, media, média, moyenne, moy, mittelwert, mittel, mw, gemiddelde, gem",
            "sd": "sd, s, std, stdev, de, dt, dp, ds, écart type, standardabweichung, desviación estándar,"
            "desviación típica, desvio padrão, deviazione standard",
            "se": "se, sem, ee",
        }
    ),
    "time": {
        **TIME_WORDS,
        **vocabulary(
            {
                "pre": "pré, prä, antes, basal, avant, vorher, vor, prima, voor",
                "post": "post baseline, pós, después, depois, après, nachher, nach, dopo",
                "change": "cambio, veränderung, mudança",
            }
        ),
    },
    "group": {
        **GROUP_WORDS,
        **vocabulary(
            {
                "control": "contrôle, controle, controllo, kontrolle, kg, gc, témoin, pbo",
                "treatment": "intervención, intervenção, intervento, tratamiento, traitement, ge, gi, i",
            }
        ),
        **{word + number: word + number for word in ("", "g", "grp", "group", "arm") for number in "012"},
        **{"1i": "1", "2i": "2"},
    },
}


@lru_cache(maxsize=4_000)
def spelled_out(heading: str) -> str | None:
    """As "mean pre treatment", if the heading is a statistic, with at most a time and a group.

    A numbered group keeps its number, since that does not say whether it was treated.
    """
    text = squash(heading)
    readings = [found for found in _readings(text, frozenset()) if "statistic" in found]
    # metafor ends every name in i, which there is no group.
    if not readings or re.fullmatch("(n|m|sd|se)(pre|post)?i", text):
        return None
    return " ".join(min(readings, key=len).values())


def _readings(text: str, used: frozenset[str]) -> Iterator[dict[str, str]]:
    if not text:
        yield {}
    for kind, pieces in _PIECES.items():
        for end in range(min(len(text), 20), 0, -1) if kind not in used else ():
            if meaning := pieces.get(text[:end]):
                yield from ({kind: meaning, **rest} for rest in _readings(text[end:], used | {kind}))
