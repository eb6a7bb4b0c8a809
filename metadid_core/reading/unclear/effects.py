"""A column may give a reported effect another scale than `effect_scale` does."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from metadid_core.reading import headers
from metadid_core.reading.interview import Interview
from metadid_core.reading.unclear.rows import LEAVE_OUT, Rows, is_percent, rewritten, shown
from metadid_core.studies import numbers, percents, words
from metadid_core.studies.columns import ESTIMATES, as_covariate
from metadid_core.studies.hints.splits import UNITS
from metadid_core.studies.numbers import quote

_KINDS = {
    "absolute": "A difference in the outcome's units",
    "smd": "A standardised difference",
    "relative": "A fraction of the baseline (−0.1 is 10% lower)",
    "percent": "A percentage of the baseline (−10 is 10% lower)",
    "ratio": "A ratio of means, with the ratio's own SE (0.9 is 10% lower)",
    "log": "A log ratio of means (−0.1 is about 10% lower)",
}
_RATIO = re.compile(r"\bratio\b|^(ln|log)? ?(rom|rr|or|hr)$", re.IGNORECASE)


def settle(rows: Rows, own: Sequence[str], interview: Interview) -> Rows:
    for name in own if {"effect", "effect_scale"} <= _columns(rows.cells).keys() else ():
        if name not in rows.names and (labels := _contradicting(rows.cells, name)):
            rows = with_scales(rows, name, interview, labels)
    return rows


def _columns(cells: pd.DataFrame) -> dict[str | None, str]:
    return {headers.summary_name(name): name for name in reversed(cells.columns)}


def _contradicting(cells: pd.DataFrame, name: str) -> list[str]:
    named = _columns(cells)
    labels = [label for label in cells[name].unique() if not numbers.is_missing(label)]
    said = {label: kind for label in labels if (kind := _kind(name, label))}
    if 2 * len(said) <= len(labels):
        return []
    signed = headers.analyse(named["effect"]).percent
    found: dict[str, None] = {}
    for label, effect, scale in cells[[name, named["effect"], named["effect_scale"]]].to_numpy().tolist():
        read_as = words.SCALE_WORDS.get(words.squash(scale))
        # On the absolute scale, a percentage is the outcome's own unit.
        in_percent = signed or percents.marked(effect) or read_as == "absolute"
        agreeing = (read_as, "percent" if in_percent else None)
        if label in said and read_as and not numbers.is_missing(effect) and said[label] not in agreeing:
            found[label] = None
    return list(found)


def _kind(heading: str, label: str) -> str | None:
    word = words.squash(label)
    if word == "raw" or (word == "g" and UNITS.fullmatch(heading)):
        return None
    if _RATIO.search(label):
        return "ratio"
    return words.SCALE_WORDS.get(word) or ("percent" if is_percent(label) else None)


def _on_scale(cells: pd.DataFrame, these: "pd.Series[bool]", kind: str) -> pd.DataFrame:
    """A kind that is no scale of ours becomes a fraction of the baseline, and its SE follows by the slope."""
    named, cells = _columns(cells), cells.copy()
    cells.loc[these, named["effect_scale"]] = kind if kind in ("absolute", "smd") else "relative"
    values = {
        column: cells[named[column]].map(numbers.as_decimal).where(~cells[named[column]].map(percents.marked))
        for column in ESTIMATES
        if column in named
    }
    effect = values["effect"]
    ratio = effect.where(effect.abs() < 100).map(math.exp)
    slope = ratio if kind == "log" else 0.01 if kind == "percent" else 1
    new = {
        column: value * slope ** (2 if column == "effect_variance" else 1) for column, value in values.items()
    }
    new["effect"] = {"ratio": effect - 1, "log": ratio - 1}.get(kind, new["effect"])
    for column, value in new.items():
        cells[named[column]] = rewritten(cells[named[column]], value.where(these))
    return cells


def with_scales(rows: Rows, name: str, interview: Interview, labels: Sequence[str] = ()) -> Rows:
    """Ask about these labels, or about all."""
    remedy = (
        "Make effect_scale say so: a relative effect is typed as -0.1 or -10%, and never as a ratio. "
        f"If it is right already, rename the column {quote(as_covariate(name))}."
    )
    for label in labels or rows.cells[name].unique():
        text = f"Where {quote(name)} is {shown(label)}, what is the effect?"
        kind = interview.ask(f"scale:{name}:{label}", text, _KINDS | LEAVE_OUT, remedy)
        if kind in LEAVE_OUT:
            rows = rows.without(name, label, interview)
        elif kind:
            interview.note(f"Where {name} is {shown(label)}, the effect was read as a{_KINDS[kind][1:]}.")
            rows = replace(rows, cells=_on_scale(rows.cells, rows.cells[name] == label, kind))
    return rows.naming(name, as_covariate(name))
