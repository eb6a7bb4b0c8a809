"""Under a heading such as "dispersion" stand SDs or standard errors, and another column may say which."""

import re

import pandas as pd

from metadid_core.reading.headers import Heading, analyse, without_unit
from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import LEAVE_OUT, SAMPLE, shown
from metadid_core.reading.unclear.spreads import SPREADS, named, plainly
from metadid_core.studies import numbers
from metadid_core.studies.columns import as_covariate, is_covariate
from metadid_core.studies.numbers import quote

_EITHER = re.compile(
    r"(?<![a-z])(dispersion|spread|variability|error|sd[ _/]+(or[ _])?sem?)(?![a-z])", re.IGNORECASE
)
_REMEDY = "Put SDs and standard errors in columns of their own, such as sd_post_control and se_post_control."


def settle(cells: pd.DataFrame, interview: Interview) -> pd.DataFrame:
    """Each such column becomes two, of SDs and of standard errors."""
    if not any(map(_EITHER.search, cells.columns)):
        return cells
    # A column of the words themselves is a flag, whatever its heading.
    flags = [name for name in cells.columns if _is_flag(cells[name])]
    if not (either := _beside_means([name for name in cells.columns if name not in flags])):
        return cells
    flag_of = {
        name: next((flag for flag in flags if _covers(analyse(flag), analyse(name))), None) for name in either
    }
    kinds: dict[str | None, pd.Series[str]] = {}
    parted, out = {}, pd.Series(False, index=cells.index)
    for name in cells.columns:
        if name not in either:
            parted[as_covariate(name) if name in flag_of.values() else name] = cells[name]
            continue
        flag = flag_of[name]
        if flag not in kinds:
            given = ~cells[list(either)].map(numbers.is_missing).all(axis=1)
            kinds[flag] = _by_row(cells[flag], given, interview) if flag else _for_all(cells[name], interview)
        out |= kinds[flag] == "out"
        for kind in SPREADS:
            parted[either[name].format(kind)] = cells[name].where(kinds[flag] == kind, "")
    return pd.DataFrame(parted)[~out]


def _beside_means(names: list[str]) -> dict[str, str]:
    """Each such heading, with a blank in it for the statistic."""
    headings = {analyse(without_unit(name)) for name in names}
    patterns = {
        name: _EITHER.sub("{0}", name.replace("{", "{{").replace("}", "}}"), count=1)
        for name in names
        if _EITHER.search(name) and not is_covariate(name)
    }
    return {
        name: pattern
        for name, pattern in patterns.items()
        if [kind for kind in ("mean", *SPREADS) if analyse(without_unit(pattern.format(kind))) in headings]
        == ["mean"]
    }


def _is_flag(column: "pd.Series[str]") -> bool:
    labels = [label for label in column.head(SAMPLE).unique() if not numbers.is_missing(label)]
    return 2 * sum(bool(named(label)) for label in labels) > len(labels)


def _covers(flag: Heading, column: Heading) -> bool:
    """Each arm, or each time, may have its own flag."""
    return flag.group in (None, column.group) and flag.time in (None, column.time)


def _by_row(flags: "pd.Series[str]", given: "pd.Series[bool]", interview: Interview) -> "pd.Series[str]":
    name, kinds = str(flags.name), {}
    for label in flags[given].unique():
        text = f"Where {quote(name)} is {shown(label)}, what are the numbers beside the means?"
        kind = plainly(label) or interview.ask(f"spread:{name}:{label}", text, SPREADS | LEAVE_OUT, _REMEDY)
        if kind:
            fate = (
                f"the spreads were read as {SPREADS[kind].lower()}"
                if kind in SPREADS
                else "the rows were left out"
            )
            interview.note(f"Where {name} is {shown(label)}, {fate}.")
            kinds[label] = kind
    return flags.map(lambda label: kinds.get(label, "sd"))


def _for_all(column: "pd.Series[str]", interview: Interview) -> "pd.Series[str]":
    text = f"What are the numbers in columns such as {quote(str(column.name))}?"
    if kind := interview.ask("dispersions", text, SPREADS, _REMEDY):
        interview.note(f"The columns such as {column.name} were read as {SPREADS[kind].lower()}.")
    return pd.Series(kind or "sd", index=column.index, dtype="str")
