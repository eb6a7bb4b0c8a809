"""The numbers in a sheet of summaries, and the conversions that give one arm's means and SDs.

A number that needs no conversion reaches the table as it was typed, so that any fault in it can be corrected there.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist, mode
from typing import NamedTuple

import pandas as pd

from metadid_core.importing import conversions
from metadid_core.importing.mapping import ROLES, Assignment, ImportResult
from metadid_core.importing.row_selection import label_of
from metadid_core.studies import STANDARD, Arm, Cell, numbers, percents, quote, rows

_NUMBER = r"[-−–+]?\s?\d*[.,]?\d+%?"
_LIMITS = re.compile(
    rf"(?:({_NUMBER})\s*[(\[]|[(\[]?)\s*({_NUMBER})\s*(?:to|;|,\s|,(?=[-−–])|(?<=\.\d),|(?<=\.\d\d),|[-−–—])"
    rf"\s*({_NUMBER})\s*[)\]]?"
)
#: Any number in a cell of text. A dash that follows a digit is no minus sign.
_ANY_NUMBER = re.compile(r"(?:(?<!\d)[-−–])?(?:\d+(?:[.,]\d+)*|(?<!\w)[.,]\d+)%?")
#: A spread whose cell says what it is, as in "35.2 (SE 1.3)".
_NAMED_SPREAD = re.compile(r"(?<=[(\[])\s*(sd|se)m?\s*[=:]?", re.IGNORECASE)
#: What the two numbers of "12.3 (4.5)" are, and the three of "8 (7 to 9)", by the role of the column.
_PAIRS = {"mean": ("mean", "spread"), "mean_sd": ("mean", "sd"), "mean_se": ("mean", "se")}
_PAIRS["effect"] = ("effect", "effect_se")
_TRIPLES = {
    **dict.fromkeys(("mean", "interval"), ("mean", "lower", "upper")),
    **dict.fromkeys(("effect", "effect_interval"), ("effect", "effect_lower", "effect_upper")),
    "quartiles": ("median", "q1", "q3"),
}
# Rounding moves a mean off the middle of its interval, but not by this share of the width.
_OFF_CENTRE = 0.2
UNCLEAR_NUMBER = "The sheet does not show what a number such as {} means."


class Value(NamedTuple):
    """One number and its place in the sheet. `fault` says why it cannot be computed with, if so."""

    text: str
    number: float
    row: int
    column: str
    fault: str = ""
    level: int = 95

    def becoming(self, number: float) -> "Value":
        """The same cell with a converted number, which keeps any % sign."""
        text = numbers.write_unambiguously(float(f"{number:.12g}"))
        sign = "%" if text and percents.has_percent_sign(self.text) else ""
        return self._replace(text=text + sign, number=number)


#: The statistics of one group at one time, by role.
Statistics = dict[str, Value]
#: One arm's statistics by time. Those of no one time, such as a single n, are under "".
ArmValues = dict[str, Statistics]


def limits_in(cell: str) -> re.Match[str] | None:
    """The central value, if the cell has it, and the two limits."""
    return _LIMITS.fullmatch(cell) if len(cell) < 80 else None


def pair_in(cell: str) -> tuple[str, str] | None:
    """The two numbers of a cell such as "12.3 (4.5)" or "12.3 (SD 4.5)"."""
    return numbers.split_pair(_NAMED_SPREAD.sub("", cell))


def named_number(cell: str, letter: str) -> str:
    """The number after "n =" or "p =", as in "Exercise (n = 47)". It is blank unless the cell has just one."""
    found = re.findall(rf"(?i)\b{letter}\s*=\s*([^\s;)\]]+)", cell)
    return found[0].rstrip(",") if len(found) == 1 else ""


def _numbers_at(position: int, typed: Sequence[str]) -> dict[str, str]:
    """Each distinct cell's number at this position, counting from 1.

    A cell with more or fewer numbers than most is omitted, since the position would mean something else in it.
    """
    found = {cell: own for cell in set(typed) if (own := _ANY_NUMBER.findall(cell))}
    usual = mode([len(found[cell]) for cell in typed if cell in found] or [0])
    return {cell: own[position - 1] for cell, own in found.items() if position <= len(own) == usual}


def _split(cell: str, role: str, *, pairs: bool) -> dict[str, str]:
    """The numbers in a cell by their roles. With `pairs`, "12.3 (4.5)" is a value and its spread."""
    if numbers.is_missing(cell):
        return {}
    if numbers.parse(cell) is None:
        if role in ("n", "p", "effect_p") and (named := named_number(cell, role[-1])):
            return {role: named}
        if role.startswith("mean") and (spread := _NAMED_SPREAD.search(cell)) and (pair := pair_in(cell)):
            return {"mean": pair[0], spread[1].lower(): pair[1]}
        if pairs and role in _PAIRS and (pair := numbers.split_pair(cell)):
            return dict(zip(_PAIRS[role], pair, strict=True))
        if role in _TRIPLES and (found := limits_in(cell)) and (found[1] or role not in _PAIRS):
            return {part: text for part, text in zip(_TRIPLES[role], found.groups(), strict=True) if text}
    if role in _PAIRS:
        return {_PAIRS[role][0]: cell}
    return {_TRIPLES[role][0] if role == "quartiles" else role: cell}


def read_statistics(
    cells: pd.DataFrame, assignments: Sequence[Assignment], result: ImportResult
) -> tuple[list[dict[int, Statistics]], numbers.DecimalStyle | None]:
    """For each assignment, the numbers in each row, read in the style of the whole sheet.

    Also gives that style, if numbers were rewritten with a decimal point.
    """
    texts: dict[tuple[int, str], dict[int, str]] = {}
    for at, each in enumerate(assignments):
        typed = cells[each.column].tolist() if each.column else [each.value] * len(cells)
        known = each.role != "mean" or bool(result.mapping.having("spread_type"))
        meant = each.values or {}
        parts = {cell: _split(meant.get(cell, cell), each.role, pairs=known) for cell in set(typed)}
        if each.position:
            picked = _numbers_at(each.position, typed)
            # Any other cell is given in brackets, so that it is reported even if it holds a single number.
            parts = {cell: own and {each.role: picked.get(cell, f"[{cell}]")} for cell, own in parts.items()}
        for row, cell in zip(cells.index.tolist(), typed, strict=True):
            for role, text in parts[cell].items():
                signed = percents.add_percent_sign(text) if each.percent else text
                texts.setdefault((at, role), {})[row] = signed
    columns = {repr(key): list(column.values()) for key, column in texts.items()}
    style = numbers.style_of(columns, (repr(key) for key in texts if key[1] == "n"))
    readings = {key: numbers.read_column(columns[repr(key)], style, count=key[1] == "n") for key in texts}
    pairs = (pair for key in texts for pair in zip(texts[key].values(), readings[key], strict=True))
    mark = None
    if example := next((text for text, reading in pairs if isinstance(reading, numbers.Ambiguous)), None):
        mark = result.choice("decimal_mark", UNCLEAR_NUMBER.format(quote(example)))
    # While a number is in doubt, rewriting the others would change the evidence on it.
    rewrite = mark not in ("", "later")

    stated = (label_of(cells, each).to_dict() for each in result.mapping.having("level"))
    levels = {row: int(text) for own in stated for row, text in own.items() if text in ("90", "95", "99")}
    found: list[dict[int, Statistics]] = [{} for _ in assignments]
    for (at, role), column in texts.items():
        name, level = assignments[at].column or role, assignments[at].level
        coded = _codes_among(readings[at, role]) if role != "n" else set()
        corrected = {fix.row for fix in result.mapping.corrections if fix.column == name}
        for (row, text), reading in zip(column.items(), readings[at, role], strict=True):
            if isinstance(reading, numbers.Ambiguous) and mark and rewrite:
                reading = reading.given(mark)
            if not isinstance(reading, float):
                value = Value(text, math.nan, row, name, numbers.explain(text, reading)[0])
            else:
                fault = numbers.code_message(quote(text)) if reading in coded and row not in corrected else ""
                value = Value(text, reading, row, name, fault, levels.get(row, level))
                if rewrite and (mark or style.commas or "," in text):
                    value = value._replace(text=with_point(text, reading))
                    _note_thousands(text, reading, name, result)
            found[at].setdefault(row, {})[role] = value
    return found, (style if rewrite else None)


def with_point(text: str, reading: float) -> str:
    """A cell rewritten with a decimal point, keeping any % sign."""
    return numbers.write_unambiguously(reading) + "%" * percents.has_percent_sign(text)


def _note_thousands(text: str, reading: float, column: str, result: ImportResult) -> None:
    large = abs(reading) >= 1000 and isinstance(numbers.parse(text), numbers.Ambiguous)
    if large and not any(note.startswith("Numbers such as") for note in result.notes):
        result.notes.append(f"Numbers such as {text} in {column} were read as {numbers.write(reading)}.")


def _codes_among(readings: Sequence[numbers.Reading]) -> set[float]:
    """Codes for a missing value, which a conversion would hide from the table's checks."""
    given = {reading for reading in readings if isinstance(reading, float)}
    others = given - numbers.MISSING_VALUE_CODES
    if not others:
        return set()
    low, high = min(others), max(others)
    spread = 0.75 * max(-low, high)
    codes = given - others
    return {code for code in codes if numbers.stands_out(code, low, high, spread, floor=code < -9)}


def usable(value: Value | None, result: ImportResult, like: str = "") -> float:
    """The number, for a conversion. A faulty one must first be corrected, since the table will not show it.

    `like` is a standard column with the same valid range.
    """
    if value is None:
        return math.nan
    if fault := value.fault or (rows.out_of_range(like, value.number) or ("",))[0]:
        result.refuse_cell(value.row, value.column, fault)
        return math.nan
    return value.number


def scaled(statistics: Statistics, factor: float, result: ImportResult) -> Statistics:
    """In another unit."""
    return {
        role: value.becoming(usable(value, result) * factor**power) if (power := ROLES[role].power) else value
        for role, value in statistics.items()
    }


def size_at(arm: ArmValues, time: str) -> Value | None:
    """The n of this time, or else the nearest that the arm has."""
    return next((arm[at]["n"] for at in (time, "", "post", "change", "pre") if "n" in arm.get(at, ())), None)


def with_sizes(arms: Sequence[ArmValues], total: Value, result: ImportResult) -> Iterator[str]:
    """Give the groups that have no n an equal share of what the others leave of the total, and say so."""
    lacking = [arm for arm in arms if not size_at(arm, "post")]
    if not lacking:
        return
    known = sum(usable(size_at(arm, "post"), result) for arm in arms if size_at(arm, "post"))
    size = total.becoming((usable(total, result) - known) / len(lacking))
    for arm in lacking:
        arm.setdefault("", {})["n"] = size
    if len(lacking) > 1:
        yield f"its groups were assumed to be of equal size, with a total n of {total.text}."
    else:
        yield f"an n of {size.text} was derived from its total n of {total.text}."


def with_sds(arm: ArmValues, result: ImportResult) -> Iterator[str]:
    """Derive each SD that the arm lacks from whatever stands in for it, and say how. One that is given stands."""
    for time in [time for time in ("pre", "post", "change") if time in arm]:
        own = arm[time]
        if "sd" in own or "se" in own or own.keys() <= {"n", "mean", "t", "p"}:
            continue
        size = size_at(arm, time)
        try:
            if not (size and size.number >= 2):
                raise ValueError("The row gives no n of 2 or more.")
            if how := _derive(arm, time, size.number, result):
                yield how
        except ValueError as error:
            yield f"no SD was derived. {error}"


def _derive(arm: ArmValues, time: str, n: float, result: ImportResult) -> str | None:
    """Give the arm an SD at this time and say how, or raise `ValueError` with the reason why it cannot have one."""
    own = arm[time]

    def number(role: str) -> float:
        if role in own and own[role].fault:
            raise ValueError(own[role].fault)
        return own[role].number if role in own else math.nan

    if "median" in own and "mean" not in own:
        five = conversions.FiveNumbers(n, *map(number, ("median", "minimum", "q1", "q3", "maximum")))
        if n < conversions.FEWEST_FOR_MEDIAN or not five.sd() > 0:
            raise ValueError(
                "A median needs both quartiles or both extremes, in order, and an n of 5 or more."
            )
        own["mean"], own["sd"] = own["median"].becoming(five.mean()), own["median"].becoming(five.sd())
        return f"a mean and an SD were estimated from a median{', of skewed values' * five.skewed()}."
    if "mean" not in own:
        return None
    mean = own["mean"]
    if "variance" in own:
        own["sd"] = mean.becoming(math.sqrt(usable(own["variance"], result, "effect_variance")))
        return "an SD was derived from its variance."
    if "margin" in own:
        level = own["margin"].level
        own["sd"] = mean.becoming(conversions.sd_from_interval(0, 2 * number("margin"), n, level / 100))
        return f"an SD was derived from half of a {level}% confidence interval, by Student's t."
    if "interval" in own:
        raise ValueError(f"{quote(own['interval'].text)} is not two limits, as in “1.2 to 3.4”.")
    if "lower" in own and "upper" in own:
        (lower, upper), level = sorted(map(number, ("lower", "upper"))), own["lower"].level
        limits = own["lower"].text, own["upper"].text
        # By its size, since a fall's mean has had its sign turned.
        if not abs(abs(lower + upper) / 2 - abs(number("mean"))) < _OFF_CENTRE * (upper - lower):
            raise ValueError("The mean is not midway between {} and {}.".format(*limits))
        own["sd"] = mean.becoming(conversions.sd_from_interval(lower, upper, n, level / 100))
        return (
            f"an SD was derived from the {level}% confidence interval {' to '.join(limits)}, by Student's t."
        )
    return None


def with_tested_change(arm: ArmValues) -> Iterator[str]:
    """Derive the SD of the arm's change from its paired t or p, where no SD after treatment is given."""
    tests = {role: value for own in arm.values() for role, value in own.items() if role in ("t", "p")}
    ends = [arm[time] for time in ("change", "post") if "mean" in arm.get(time, ())]
    size = size_at(arm, "change")
    if not (tests and ends and size) or any({"sd", "se"} & own.keys() for own in ends):
        return
    mean = ends[0]["mean"]
    if "mean" not in arm.get("change", ()):
        before = arm.get("pre", {}).get("mean")
        mean = mean.becoming(mean.number - before.number if before else math.nan)
    role, test = max(tests.items())
    try:
        if test.fault or math.isnan(mean.number) or not size.number >= 2:
            raise ValueError(f"It needs the change, an n of 2 or more, and an exact {role}.")
        derive = conversions.sd_from_t if role == "t" else conversions.sd_from_p
        sd = derive(mean.number, test.number, size.number)
    except ValueError as error:
        yield f"no SD was derived from the {role} of {test.text}. {error}"
    else:
        arm.setdefault("change", {}).update(mean=mean, sd=mean.becoming(sd))
        yield f"the SD of a change was derived from its paired t test, with a {role} of {test.text}."


def merged(arms: Sequence[ArmValues], result: ImportResult) -> ArmValues:
    """The arm that these would be as one. Whatever one of them lacks, it lacks."""

    def size(arm: ArmValues, time: str) -> float:
        return usable(size_at(arm, time), result, "n_control")

    def cell(arm: ArmValues, time: str) -> Cell:
        own = arm.get(time, {})
        spread = usable(own.get("sd") or own.get("se"), result, "sd_post_control")
        sd = spread if "sd" in own else conversions.sd_from_se(spread, size(arm, time))
        return Cell(usable(own.get("mean"), result), sd)

    whole: ArmValues = {"": {}}
    for time in ("pre", "post", "change"):
        if like := arms[0].get(time, {}).get("mean"):
            sizes = [size(arm, time) for arm in arms]
            pooled = conversions.merge_cells(sizes, [cell(arm, time) for arm in arms])
            count = like._replace(text="").becoming(sum(sizes))
            whole[time] = {"n": count, "mean": like.becoming(pooled.mean), "sd": like.becoming(pooled.sd)}
    given = [arm.get("", {}) for arm in arms]
    if all("clusters" in own for own in given):
        clusters = sum(usable(own["clusters"], result) for own in given)
        whole[""]["clusters"] = given[0]["clusters"].becoming(clusters)
    if all("rho" in own for own in given):
        parts = []
        for arm, own in zip(arms, given, strict=True):
            rho = usable(own["rho"], result, "rho")
            parts.append(Arm(size(arm, "post"), cell(arm, "pre"), cell(arm, "post"), rho=rho))
        whole[""]["rho"] = given[0]["rho"].becoming(conversions.merge_arms(parts).rho)
    return whole


def arm_cells(arm: ArmValues, group: str) -> dict[str, str]:
    """An arm under the standard column names. It has an n for each time only if they differ."""
    cells = {
        f"{role}_{time}_{group}" if time else f"{role}_{group}": value.text
        for time, own in arm.items()
        for role, value in own.items()
        if role in ("mean", "sd", "se", "rho", "clusters")
    }
    sizes = {time: value for time in ("pre", "post", "change") if (value := size_at(arm, time))}
    typed = {"_".join(filter(None, ("n", time, group))): own["n"] for time, own in arm.items() if "n" in own}
    if all(name == value.column for name, value in typed.items()):
        return cells | {name: value.text for name, value in typed.items()}
    differ = sizes["pre"].text != sizes["post"].text
    if differ:
        cells |= {f"n_{time}_{group}": sizes[time].text for time in ("pre", "post")}
    # One column holds the n of the changes and that of the final values, and the fuller design has the first claim.
    final = {"mean"} < arm.get("post", {}).keys() - {"n"} or "change" not in arm
    if not (differ and final):
        cells[f"n_{group}"] = sizes["post" if final else "change"].text
    for time, own in arm.items():
        written = cells.get(f"n_{time}_{group}") or cells.get(f"n_{group}")
        if "se" in own and "sd" not in own and sizes[time].text != written and sizes[time].number > 0:
            sd = conversions.sd_from_se(own["se"].number, sizes[time].number)
            cells[f"sd_{time}_{group}"] = own["se"].becoming(sd).text
    return cells


def effect_cells(estimates: Statistics, scale: str, result: ImportResult) -> tuple[dict[str, str], list[str]]:
    """A reported effect under the standard column names, on one of the table's scales, and what was converted."""
    own, notes = dict(estimates), []
    stated = {"effect_se", "effect_variance"} & own.keys()
    if {"effect", "effect_lower", "effect_upper"} <= own.keys() and not stated:
        width = abs(usable(own["effect_upper"], result) - usable(own["effect_lower"], result))
        level = own["effect_lower"].level
        own["effect_se"] = own["effect"].becoming(width / (2 * NormalDist().inv_cdf(0.5 + level / 200)))
        notes.append(f"the SE of its effect was derived from a {level}% confidence interval.")
    elif {"effect", "effect_p"} <= own.keys() and not stated:
        p, effect = own["effect_p"], usable(own["effect"], result)
        if 0 < p.number < 1 and effect:
            own["effect_se"] = own["effect"].becoming(abs(effect / NormalDist().inv_cdf(p.number / 2)))
            notes.append(f"the SE of its effect was derived from a two-sided p of {p.text}, as for a z test.")
        else:
            notes.append(
                f"no SE was derived from the p of {p.text}. It needs an exact p and a nonzero effect."
            )
    cells: Mapping[str, str] = {}
    if scale in ("percent", "ratio", "log_ratio") and "effect" in own:
        effect = usable(own["effect"], result)
        ratio = math.exp(min(effect, 100)) if scale == "log_ratio" else effect
        if scale != "percent":
            own = scaled(own, ratio if scale == "log_ratio" else 1, result)
            own["effect"] = own["effect"].becoming(ratio - 1)
        elif not percents.has_percent_sign(own["effect"].text):
            own = scaled(own, 0.01, result)
        notes.append("its effect was converted to a fraction of the baseline.")
        cells = {"effect_scale": "relative"}
    return {**{role: value.text for role, value in own.items() if role in STANDARD}, **cells}, notes
