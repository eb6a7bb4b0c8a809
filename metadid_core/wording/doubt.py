"""The steps from full trust in the borrowed trend to none, as values of `pp_trend_discrepancy`."""

DOUBTS = {
    0.0: "Full trust",
    0.1: "Slight doubt",
    0.25: "Some doubt",
    0.5: "Real doubt",
    1.0: "Much doubt",
    2.0: "Great doubt",
    100.0: "Controlled studies only",
}


def doubt_label(value: float) -> str:
    if value not in DOUBTS:
        return f"{value:g}"
    return DOUBTS[value] if value in (min(DOUBTS), max(DOUBTS)) else f"{DOUBTS[value]} ({value:g})"
