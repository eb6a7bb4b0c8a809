"""Headings that are in use for more than one thing. Once the user has said which, they are renamed."""

import re

import pandas as pd

from metadid_core.reading import headers
from metadid_core.reading.interview import Interview
from metadid_core.reading.sheets import renamed
from metadid_core.reading.unclear import dispersions, numbered
from metadid_core.reading.unclear.scores import SCORES
from metadid_core.studies import numbers
from metadid_core.studies.columns import MEASURES, as_covariate, is_covariate
from metadid_core.studies.numbers import quote
from metadid_core.studies.words import squash

_MEANS = {kind: SCORES[kind] for kind in ("final", "change", "fall")}
_SINCE = re.compile(r"(from|since|vs\.?)[ _]baseline", re.IGNORECASE)


def settle_headings(cells: pd.DataFrame, interview: Interview) -> pd.DataFrame:
    _one_unit(cells, interview)
    cells = _unknown_means(dispersions.settle(cells, interview), interview)
    for clarify in (_paired, numbered.beside_named, _bare_r):
        cells = renamed(cells, clarify(cells, interview))
    return cells


def _unknown_means(cells: pd.DataFrame, interview: Interview) -> pd.DataFrame:
    """The only results may stand under a word that says neither when they were taken nor their sign."""
    parts = {name: headers.analyse(_SINCE.sub(" ", _bare(name))) for name in cells.columns}
    results = {
        name: part
        for name, part in parts.items()
        if part.time != "pre" and {"mean", "sd", "se"} & set(part.statistics) and not is_covariate(name)
    }
    means = [name for name, part in results.items() if "mean" in part.statistics]
    falls = [name for name in means if headers.FALL.search(name)]
    timed = any(part.time in ("post", "change") and not part.statistics for part in parts.values())
    understood = any(not parts[name].rest or (parts[name].time and name not in falls) for name in means)
    if not means or understood or (timed and not falls):
        return cells
    # A word that the sizes or the baselines have too names an arm or the outcome.
    elsewhere = {
        word for name, part in parts.items() if part.statistics and name not in results for word in part.rest
    }
    unknown = set.intersection(*(set(parts[name].rest) for name in falls or means)) - elsewhere
    under = [name for name, part in results.items() if unknown and unknown <= set(part.rest)]
    if not any({"sd", "se"} & set(parts[name].statistics) for name in under) or "effect" in map(
        headers.summary_name, parts
    ):
        return cells
    example = (falls or means)[0]
    reply = interview.ask(
        "means",
        f"What are the numbers under {quote(example)}?",
        _MEANS | {"other": "Not the results"},
        "Name the columns as in mean_post_control or mean_change_control, where a fall is negative.",
    )
    if reply is None or reply not in _MEANS:
        return cells
    interview.note(f"The numbers under {example} were read as {_MEANS[reply].lower()}.")
    if reply == "fall":
        cells = cells.assign(**{name: cells[name].map(numbers.negated) for name in under if name in means})

    def heading(name: str) -> str:
        part, time = parts[name], "after" if reply == "final" else "change"
        said = (*(word for word in part.rest if word not in unknown), part.group, time, *part.statistics)
        return " ".join(filter(None, said)).capitalize() + " (%)" * headers.analyse(name).percent

    return renamed(cells, {name: heading(name) for name in under})


def _bare(heading: str) -> str:
    """Without its unit, but with the "(SD)" of "Mean (SD)"."""
    bare = headers.without_unit(heading)
    return heading if headers.analyse(heading[len(bare) :]).statistics else bare


def _paired(cells: pd.DataFrame, interview: Interview) -> dict[str, str]:
    """metafor's m1i and m2i are two groups, or with ni and ri, one group at two times in either order."""
    named = {squash(name).removesuffix("i"): name for name in cells.columns}
    sizes = [named[key] for key in ("n", "n1", "n2") if key in named]
    one_size = all(cells[name].equals(cells[sizes[0]]) for name in sizes)
    if not ({"m1", "m2"} <= named.keys() and {"n", "r"} & named.keys() and one_size):
        return {}
    first, second = named["m1"], named["m2"]
    reply = interview.ask(
        "paired",
        f"{quote(first)} and {quote(second)} could be one group at two times, or two groups. Which came first?",
        {
            "1": f"{first} is before treatment, and {second} is after",
            "2": f"{second} is before treatment, and {first} is after",
            "groups": f"Neither: {first} is the treated group, and {second} is the control",
        },
        "For one group, name the columns n_treatment, mean_pre_treatment, mean_post_treatment and so on. "
        "For two, name them as in mean_post_control.",
    )
    if reply not in ("1", "2"):
        return {}
    interview.note(
        f"The columns {first} and {second} were read as one group, with {named['m' + reply]} before."
    )
    names = {name: as_covariate(name) for name in sizes[1:]} | dict.fromkeys(sizes[:1], "n_treatment")
    for prefix, statistic in (("m", "mean"), ("sd", "sd")):
        for number in "12":
            if name := named.get(prefix + number):
                names[name] = f"{statistic}_{'pre' if number == reply else 'post'}_treatment"
    return names


def _bare_r(cells: pd.DataFrame, interview: Interview) -> dict[str, str]:
    """It is as often an effect size or a reliability."""
    claims = [name for name in cells.columns if headers.summary_name(name) == "rho"]
    if not claims or any(squash(headers.without_unit(name)) != "r" for name in claims):
        return {}
    name = claims[0]
    if all(map(numbers.is_missing, cells[name].unique())):
        return {}
    reply = interview.ask(
        "r",
        f"Is {quote(name)} the correlation between a person's values before and after?",
        {"yes": "Yes", "no": "No, it is something else"},
        f"If so, rename the column rho. If not, rename it {quote(as_covariate(name))}.",
    )
    return {name: "rho" if reply == "yes" else as_covariate(name)} if reply else {}


def _one_unit(cells: pd.DataFrame, interview: Interview) -> None:
    """A unit in brackets is passed over, which is safe only while all the results have the same."""
    units: dict[str, str] = {}
    for name in cells.columns:
        bare = headers.without_unit(name)
        parts, unit = headers.analyse(bare), name[len(bare) :]
        is_result = headers.summary_name(name) in MEASURES or (
            not parts.rest and {"mean", "sd", "se"} & set(parts.statistics)
        )
        # Brackets with a number tell a time or a size, and a percentage has a question of its own.
        if is_result and headers.analyse(unit).rest and not re.search(r"\d|%", unit):
            units.setdefault(squash(unit), name)
    if len(units) > 1:
        one, other = map(quote, list(units.values())[:2])
        interview.ask(
            "units",
            f"{one} and {other} seem to be in different units. If they are, convert them in the file first.",
            {"same": "They are in the same unit"},
            "Then give every heading the same unit, or none.",
        )
