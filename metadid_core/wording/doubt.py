"""The slider's steps for `pp_trend_discrepancy`, and their labels."""

DOUBTS = {
    0.0: "None",
    0.1: "Very little",
    0.25: "A little",
    0.5: "Moderate",
    1.0: "A lot",
    2.0: "Very much",
    100.0: "Controlled studies only",
}


def doubt_label(value: float) -> str:
    """Return the slider's label for a value of `pp_trend_discrepancy`."""
    if value not in DOUBTS:
        return f"{value:g}"
    return DOUBTS[value] if value in (min(DOUBTS), max(DOUBTS)) else f"{DOUBTS[value]} ({value:g})"
