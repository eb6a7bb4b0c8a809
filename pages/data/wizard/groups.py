"""Which rows or columns are treated or the control, and before or after. Only a plain label is taken on trust."""

import re
from collections.abc import Sequence

import pandas as pd

from metadid_core.reading.headers import analyse
from metadid_core.reading.interview import Interview
from metadid_core.studies import words
from metadid_core.studies.numbers import quote
from metadid_core.studies.study import Group
from pages.data.wizard.plan import Plan, swapped

_ROLES = {"treatment": "Treated", "control": "Control", "neither": "Leave it out"}
_TIMES = {"pre": "Before treatment", "post": "After", "change": "It is a change", "neither": "Leave it out"}


def plain_groups(labels: Sequence[str]) -> dict[str, Group]:
    """The labels that say nothing but their group, unlike "No treatment" or "Active control"."""
    known = {}
    for label in labels:
        parts = analyse(label)
        numbered = all(re.fullmatch("[1-9ab]", word) for word in parts.rest)
        if group := words.GROUP_WORDS.get(words.squash(label)) or (parts.group if numbered else None):
            known[label] = group
    # Among arms A, B and C, the C is only a letter.
    lettered = any(len(words.squash(label)) == 1 for label in labels if label not in known)
    return {label: group for label, group in known.items() if not lettered or len(label) > 1}


def of_rows(
    rows: pd.DataFrame, studies: "pd.Series[str]", plan: Plan, interview: Interview
) -> "pd.Series[str]":
    """Each row's group; blank for a row that is left out, or whose label is still to be explained."""
    groups = pd.Series("treatment", index=rows.index, dtype="str")
    if plan.group:
        roles: dict[str, str | None] = dict(plan.groups)
        for label in rows[plan.group].unique():
            if label not in roles:
                which = f"is the arm {quote(label)}" if label else f"are the rows with no {quote(plan.group)}"
                roles[label] = interview.ask(f"arm:{plan.group}:{label}", f"What {which}?", _ROLES)
        groups = rows[plan.group].map({label: role or "" for label, role in roles.items()})
        if None in roles.values():
            return groups.replace("neither", "")
    groups = groups.replace("neither", "")
    column = plan.arm or plan.group
    if column is None:
        return groups
    arms = pd.DataFrame({"study": studies, "arm": rows[column], "group": groups})[
        groups != ""
    ].drop_duplicates()
    uncontrolled = arms[~arms["study"].isin(arms["study"][arms["group"] == "control"])]
    for study, labels in uncontrolled.groupby("study", sort=False)["arm"]:
        if len(labels := labels.sort_values()) > 1:
            reply = interview.ask(
                f"control:{study}",
                f"{study} has {len(labels)} arms, and none is marked as the control. Which is?",
                {f"arm {label}": label or "The one with no name" for label in labels}
                | {"none": "None: all were treated"},
            )
            if reply and reply != "none":
                groups = groups.mask(
                    (studies == study) & (rows[column] == reply.removeprefix("arm ")), "control"
                )
    return groups


def times_of_rows(labels: "pd.Series[str]", plan: Plan, interview: Interview) -> "pd.Series[str]":
    """Each row's time; blank for a row that is left out, or whose label is still to be explained."""
    times: dict[str, str | None] = dict(plan.times)
    for label in labels.unique() if plan.layout == "time" else ():
        if label not in times:
            which = f"is {quote(label)}" if label else f"are the rows with no {quote(str(plan.time))}"
            times[label] = interview.ask(f"time:{plan.time}:{label}", f"When {which}?", _TIMES)
    return labels.map(times).fillna("").replace("neither", "")


def with_sides(plan: Plan, interview: Interview) -> Plan:
    """The plan with its two sets of columns the right way round, where their headings do not tell."""
    means = {slot.group: name for slot, name in plan.columns.items() if slot.statistic == "mean"}
    if plan.sides_known or not {"treatment", "control"} <= means.keys():
        return plan
    options = {name: f"Those like {quote(name)}" for name in sorted(means.values())}
    reply = interview.ask("sides", "Which columns hold the treated group's results?", options)
    return swapped(plan) if reply == means["control"] else plan
