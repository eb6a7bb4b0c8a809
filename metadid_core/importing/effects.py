"""A reported effect or ratio, converted to the columns and scales of the table of studies."""

import math
from collections.abc import Iterator
from statistics import NormalDist

from metadid_core.importing.mapping import RATIO_SCALES, ImportResult
from metadid_core.importing.statistics import Statistics, scaled, usable
from metadid_core.studies import STANDARD, percents

_Z_95 = NormalDist().inv_cdf(0.975)


def effect_cells(estimates: Statistics, scale: str, result: ImportResult) -> tuple[dict[str, str], list[str]]:
    """A reported effect under the standard column names, on one of the table's scales, and what was converted."""
    own, cells = dict(estimates), {}
    # A scale that is only copied from the sheet may be the name of a logarithm, so the table asks about that.
    chosen = any(each.values or not each.column for each in result.mapping.having("effect_scale"))
    if "effect" in own and scale in RATIO_SCALES and chosen:
        own["effect_ratio"] = own.pop("effect")
    notes = list(_with_ratio_limits(own, result) if "effect_ratio" in own else _with_se(own, result))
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
    return {role: value.text for role, value in own.items() if role in STANDARD} | cells, notes


def _with_se(own: Statistics, result: ImportResult) -> Iterator[str]:
    """Derive the effect's SE, if it has none, from its interval or else its p, and say how."""
    if "effect" not in own or {"effect_se", "effect_variance"} & own.keys():
        return
    effect, lower, upper, p = map(own.get, ("effect", "effect_lower", "effect_upper", "effect_p"))
    if effect and lower and upper:
        width = abs(usable(upper, result) - usable(lower, result))
        own["effect_se"] = effect.becoming(width / (2 * NormalDist().inv_cdf(0.5 + lower.level / 200)))
        yield f"the SE of its effect was derived from a {lower.level}% confidence interval."
    elif effect and p and 0 < p.number < 1 and usable(effect, result):
        own["effect_se"] = effect.becoming(abs(effect.number / NormalDist().inv_cdf(p.number / 2)))
        yield f"the SE of its effect was derived from a two-sided p of {p.text}, as for a z test."
    elif p:
        yield f"no SE was derived from the p of {p.text}. It needs an exact p, and an effect other than none."


def _with_ratio_limits(own: Statistics, result: ImportResult) -> Iterator[str]:
    """Give a ratio its 95% limits. Any other measure of its uncertainty is converted on the log scale."""
    limits = {
        end: limit
        for end in ("lower", "upper")
        if (limit := own.get(f"ratio_{end}") or own.get(f"effect_{end}"))
    }
    ratio, se = own["effect_ratio"], own.pop("effect_se", None)
    if limits and all(limit.level == 95 for limit in limits.values()):
        own |= {f"ratio_{end}": limit for end, limit in limits.items()}
        return
    ratios = {"effect": ratio} | {f"effect_{end}": limit for end, limit in limits.items()}
    logs = {
        role: value.becoming(math.log(usable(value, result, "effect_ratio")))
        for role, value in ratios.items()
    }
    logs |= {role: value for role, value in (("effect_se", se), ("effect_p", own.get("effect_p"))) if value}
    yield from _with_se(logs, result)
    for end, sign in (("lower", -1), ("upper", 1)):
        margin = min(_Z_95 * usable(logs.get("effect_se"), result, "effect_se"), 100)
        own[f"ratio_{end}"] = ratio.becoming(ratio.number * math.exp(sign * margin))
    if "effect_se" in logs:
        yield "the 95% limits of its ratio were calculated from the SE of its logarithm."
