"""Headings such as n1 and m2i number the groups. Only metafor's custom makes the first the treated one."""

import pandas as pd

from metadid_core.reading.headers import analyse, numbered, summary_name
from metadid_core.reading.interview import Interview
from metadid_core.studies.columns import GROUPS, as_covariate, is_covariate
from metadid_core.studies.lists import listed
from metadid_core.studies.numbers import quote


def by_custom(cells: pd.DataFrame, interview: Interview) -> dict[str, str]:
    """New headings for two numbered groups, once the user has said which was treated."""
    columns = _numbered(cells)
    means = {
        number: name for name, (kind, number) in columns.items() if kind == "mean" and summary_name(name)
    }
    if len(means) < 2:
        return {}
    options = {number: f"Those like {quote(means[number])}" for number in "12"}
    if not (treated := interview.ask("treated", "Which columns hold the treated group's results?", options)):
        return {}
    interview.note(f"The columns like {means[treated]} were read as the treated group's, after treatment.")
    return _named(cells, columns, treated, "treatment")


def beside_named(cells: pd.DataFrame, interview: Interview) -> dict[str, str]:
    """Where other headings name their group, the table follows no custom, and nothing links the two kinds."""
    columns = _numbered(cells)
    claims = [name for name in columns if summary_name(name)]
    parts = (analyse(name) for name in cells.columns if not is_covariate(name))
    if not claims or not any(part.group and part.statistics for part in parts):
        return {}
    number = min(columns[name][1] for name in claims)
    these = listed([quote(name) for name in columns if columns[name][1] == number])
    reply = interview.ask(
        "numbered",
        f"Some headings name their group, and others only number it. Whose results are under {these}?",
        {"treatment": "The treated group's", "control": "The control group's", "other": "Neither group's"},
        "Name the group in every heading, as in n_control and sd_post_control.",
    )
    if reply in GROUPS:
        interview.note(f"The numbers under {these} were read as the {reply} group's.")
        return _named(cells, columns, number, reply)
    return {name: as_covariate(name) for name in columns} if reply else {}


def _numbered(cells: pd.DataFrame) -> dict[str, tuple[str, str]]:
    """The statistic and number of each such column, unless both groups have it under a heading that names them."""
    found = {name: parts for name in cells.columns if (parts := numbered(name))}
    named = {summary_name(name) for name in cells.columns if name not in found}
    numbers = sorted({number for _, number in found.values()})[-2:]
    return {
        name: (statistic, number)
        for name, (statistic, number) in found.items()
        if number in numbers and not all(_standard(statistic, group) in named for group in GROUPS)
    }


def _named(
    cells: pd.DataFrame, columns: dict[str, tuple[str, str]], number: str, group: str
) -> dict[str, str]:
    """With this number as this group. Spreads are of changes where the only means are."""
    (other,) = (name for name in GROUPS if name != group)
    means = {name for name in map(summary_name, cells.columns) if name and name.startswith("mean_")}
    time = "change" if means and all("change" in name for name in means) else "post"
    return {
        name: _standard(statistic, group if own == number else other, "post" if statistic == "mean" else time)
        for name, (statistic, own) in columns.items()
    }


def _standard(statistic: str, group: str, time: str = "post") -> str:
    return f"n_{group}" if statistic == "n" else f"{statistic}_{time}_{group}"
