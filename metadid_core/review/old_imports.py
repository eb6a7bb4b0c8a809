"""Convert the import that format 2 saved into a source with a column mapping.

Format 2 stored the user's replies to questions, and a plan of the columns if they had changed the guess.
Whatever those do not state is proposed again when the source is opened.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from metadid_core.importing import LEAVE_OUT, ImportMapping
from metadid_core.review.outcome import Imported, Source, SourceRow
from metadid_core.review.replacing import match_rows
from metadid_core.review.review import Review
from metadid_core.studies import MEANS, numbers, quote, tables

_LAYOUTS = {"time": "arm_time", "observation": "person"}
_STAND_INS = {"both": "interval"}
#: By the first part of a question's key: the role of the column that it names, and today's words for its replies.
_TABLES: dict[str, tuple[str, dict[str, str]]] = {
    "arm": ("group", {"neither": LEAVE_OUT}),
    "time": ("time", {"neither": LEAVE_OUT}),
    "direction": ("direction", {"neither": ""}),
    "use": ("include", {"in": "include", "out": LEAVE_OUT}),
    "spread": ("spread_type", {"out": LEAVE_OUT}),
    "score": ("value_kind", {"final": "post", "percent fall": "percent_fall"}),
    "scale": ("effect_scale", {"log": "log_ratio", "out": LEAVE_OUT}),
}


@dataclass(frozen=True)
class OldSource:
    """The last import, as format 2 saved it. `answers` is JSON text."""

    name: str
    file: str
    pasted: bool
    answers: str
    outcomes: tuple[Imported, ...] = ()


def with_old_source(review: Review, old: OldSource) -> Review:
    """Make a format 2 import the review's only source, matching rows by their labels or else their means."""
    for imported in old.outcomes:
        for place, work in enumerate(review.outcomes):
            if work.origin != imported.origin:
                continue
            table = work.analysis.data.table
            was, now = tables.records(imported.data.table), tables.records(table)
            pairs = match_rows(was, now)
            by_means = {_means(now[row]): row for row in set(range(len(now))) - set(pairs.values())}
            for at in set(range(len(was))) - pairs.keys():
                if _means(was[at]) in by_means:
                    pairs[at] = by_means.pop(_means(was[at]))
            ids = tables.names(table)
            rows = tuple(SourceRow(ids[row], old.name, at) for at, row in sorted(pairs.items()))
            review = review.with_work(replace(work, source_rows=rows), place)
    try:
        mapping = _mapping(json.loads(old.answers))
    except (ValueError, LookupError, TypeError, AttributeError):  # the tables matter more than the answers
        mapping = ImportMapping()
    source = Source(old.name, mapping.shareable(), old.file, old.pasted, old.outcomes)
    return replace(review, sources=(source,))


def _means(record: Mapping[str, str]) -> tuple[str, ...]:
    """Return a row's means and effect, which identify it after a renaming."""
    return tuple(record.get(name, "") for name in (*MEANS, "effect"))


def _mapping(answers: Mapping[str, Any]) -> ImportMapping:
    """Convert format 2's replies and column plan into an `ImportMapping`."""
    plan, replies = answers.get("plan") or {}, answers.get("replies", {})
    columns = list(_planned(plan)) if plan else []
    keep = {column: values for column, values in plan.get("keep", {}).items() if values}
    units: dict[str, Any] = {}
    keys = {"decimal_mark": "decimal", "percent_changes": "change_unit"}
    choices = {name: replies[key] for name, key in keys.items() if replies.get(key)}
    for key, reply in replies.items():
        kind, *parts = key.split(":")
        if not reply:
            continue
        if kind in _TABLES and len(parts) > 1:
            role, renamed = _TABLES[kind]
            known = (each for each in columns if (each.get("column"), each["role"]) == (parts[0], role))
            if (found := next(known, None)) is None:
                columns.append(found := {"column": parts[0], "role": role})
            found.setdefault("values", {})[":".join(parts[1:])] = renamed.get(reply, reply)
        elif kind == "outcome":
            columns.append({"column": ":".join(parts), "role": "measure" if reply == "all" else "outcome"})
            keep |= {":".join(parts): [reply.removeprefix("only ")]} if reply.startswith("only ") else {}
        elif kind == "unit":
            unit = "" if reply == "own" else reply.removeprefix("as ")
            units.setdefault(":".join(parts[:-1]), {})["to"] = unit
        elif kind == "factor":
            factors = units.setdefault(":".join(parts[:-3]), {}).setdefault("factors", {})
            factors[parts[-1]] = numbers.as_decimal(reply)
        elif key in ("spread", "dispersions"):
            columns.append({"role": "spread_type", "value": reply})
        elif kind == "twins":
            choices["repeated_rows"] = f"{reply}s"
        elif kind == "code":
            choices["codes"] = reply
        elif kind == "word" and reply == "missing":
            choices["words"] = reply
    replied = {each.get("column") for each in columns if each["role"] != "covariate"}
    columns = [each for each in columns if each["role"] != "covariate" or each["column"] not in replied]
    layout = plan.get("layout", "comparison")
    stated = {"layout": _LAYOUTS.get(layout, layout), "columns": columns, "keep": keep, "units": units}
    file = {"sheet": answers.get("sheet"), "encoding": answers.get("encoding")}
    return ImportMapping.model_validate({**file, "choices": choices, **stated})


def _planned(plan: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the mapping's entry for each column in a format 2 plan."""
    named = [plan["label"]] if plan.get("label") else plan["study"]
    yield from ({"column": name, "role": "study", "fill_down": True} for name in named)
    yield from ({"column": name, "role": "cohort"} for name in plan["study"] if name not in named)
    for role in ("outcome", "arm", "measure", "follow_up", "direction", "randomised", "icc", "crossover"):
        if (name := plan.get(role)) and name != plan.get("group"):
            yield {"column": name, "role": role}
    for role in ("group", "time"):
        if name := plan.get(role):
            yield {"column": name, "role": role, "values": dict(plan[f"{role}s"])}
    doubt = "" if plan.get("sides_known", True) else "Check which of these columns are the treated group's."
    places = {}
    for (statistic, time, group), name in plan["columns"]:
        if statistic in ("pre", "post"):
            statistic, time = "value", statistic
        places[name] = {"time": time, "group": group}
        role = "person" if statistic == "subject_id" else statistic
        yield {"column": name, "role": role, "unconfirmed": doubt, **places[name]}
    for mean, kind, name in plan.get("stand_ins", ()):
        if name != mean:
            yield {"column": name, "role": _STAND_INS.get(kind, kind), **places[mean]}
    if plan.get("spread"):
        yield {"role": "spread_type", "value": plan["spread"]}
    yield from ({"column": name, "role": "covariate"} for name in plan.get("extras", ()))
    for name, text in plan.get("drop", ()):
        reason = (
            f"Rows where this column contains {quote(text)} were left out. Say again which values those are."
        )
        yield {"column": name, "role": "include", "values": {}, "unconfirmed": reason}
