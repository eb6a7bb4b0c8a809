"""The report's tables of included and excluded studies."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import pandas as pd

from metadid_core.model.regression import as_level
from metadid_core.results.fit import Fit
from metadid_core.results.risk_of_bias import deciding_domains, domains
from metadid_core.results.study_results import count_participants
from metadid_core.studies.checks import check
from metadid_core.studies.study import Study, by_study
from pages.export.document import NO_REASON

MOST_COLUMNS = 7  # on a page


def included(fit: Fit) -> pd.DataFrame:
    """Tabulate the characteristics of the included studies, with one row for each.

    If there are too many columns, the overall risk of bias and the covariates are kept first.
    """
    settings, studies = fit.settings, by_study(fit.analysis.studies)

    def column(read: Callable[[Study], object]) -> list[str]:
        return [_distinct(map(read, rows)) for rows in studies.values()]

    columns = [
        ("Study", list(studies)),
        ("Design", [] if _common_design(fit) else column(_design)),
        ("People treated\N{NO-BREAK SPACE}/ control", [_people(rows) for rows in studies.values()]),
        ("Arms", column(lambda row: row.arm)),
        ("Measures", column(lambda row: row.measure)),
        ("Follow-up (weeks)", column(lambda row: row.follow_up)),
    ]
    judged = deciding_domains(domains(fit.analysis))
    overall = {domain.name: domain.cells for domain in judged if len(judged) == 1}
    own = dict.fromkeys(
        [*settings.covariates, *settings.multiplicative_covariates, *fit.analysis.studies[0].extras]
    )
    columns += [
        (name, [_distinct(row.extras[name] for row in rows) for rows in studies.values()])
        for name in own
        if name not in ("arm", "measure", "follow_up", *overall)
    ]
    # The report states the unit with every result, so its column is needed only if it says something else.
    columns = [
        ("Unit" if name == "unit" else name, cells)
        for name, cells in columns
        if not set(cells) <= {"", settings.unit}
    ]
    columns = columns[: MOST_COLUMNS - len(overall)]
    for name, cells in overall.items():
        typed = dict(zip((row.id for row in fit.analysis.studies), cells, strict=True))
        columns.append((name, [_distinct(typed[row.id] for row in rows) for rows in studies.values()]))
    headings, texts = zip(*columns, strict=True)
    return pd.DataFrame(zip(*texts, strict=True), columns=list(headings))


def included_caption(fit: Fit) -> str:
    """Return the caption for the table of included studies."""
    design = _common_design(fit)
    caption = "The included studies." + f" Design: {design.lower()}." * bool(design)
    if names := " or ".join(f"“{domain.name}”" for domain in deciding_domains(domains(fit.analysis))):
        caption += f" A study counts as at high risk of bias if it was so judged in {names}."
    return caption


def excluded(fit: Fit, reasons: Mapping[str, str]) -> pd.DataFrame:
    """Tabulate the excluded studies and the user's reasons, in the order of the data."""
    gone = set(fit.settings.exclude)
    names = [name for name in check(fit.analysis.data).ids if name in gone]
    return pd.DataFrame({"Study": names, "Reason": [reasons.get(name, NO_REASON) for name in names]})


def _common_design(fit: Fit) -> str:
    """Return the description of the design if all studies share it, or else an empty string."""
    designs = set(map(_design, fit.model.studies))
    return designs.pop() if len(designs) == 1 else ""


def _design(row: Study) -> str:
    """Describe a row's design, including whether it is randomised, clustered or a crossover."""
    traits = {
        "randomised": row.randomised and row.traits.has_control,
        "clustered": row.treatment.clusters > 0 or row.control.clusters > 0,
        "crossover": row.crossover,
    }
    return ", ".join([row.traits.label, *(name for name, has in traits.items() if has)])


def _people(rows: Sequence[Study]) -> str:
    """Format a study's numbers of treated and control participants, as in "32/30"."""
    counted = count_participants(rows)
    return "/".join(f"{n:,}" if n else "–" for n in (counted.treated, counted.controls)) * bool(counted.count)


def _distinct(values: Iterable[object]) -> str:
    """Join the distinct, non-empty values with semicolons."""
    texts = (as_level(value) for value in values if isinstance(value, float | str) and value != "")
    return "; ".join(dict.fromkeys(texts))
