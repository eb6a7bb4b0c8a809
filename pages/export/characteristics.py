"""The report's tables of studies: those included, their estimates, and those left out."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import pandas as pd

from metadid_core.model.regression import as_level
from metadid_core.results.fit import Fit
from metadid_core.results.risk_of_bias import deciding, domains
from metadid_core.studies.checks import check
from metadid_core.studies.study import Study, by_study
from pages.export.document import NO_REASON
from pages.findings.people import people

MOST_COLUMNS = 7  # on a page


def included(fit: Fit) -> pd.DataFrame:
    """A line for each study. The overall risk of bias always has a column, and covariates come next."""
    settings, studies = fit.settings, by_study(fit.analysis.studies)

    def column(read: Callable[[Study], object]) -> list[str]:
        return [_distinct(map(read, rows)) for rows in studies.values()]

    columns = [
        ("Study", list(studies)),
        ("Design", [] if _common_design(fit) else column(_design)),
        ("Treated\N{NO-BREAK SPACE}/ control", [_people(rows) for rows in studies.values()]),
        ("Arms", column(lambda row: row.arm)),
        ("Measures", column(lambda row: row.measure)),
        ("Follow-up (weeks)", column(lambda row: row.follow_up)),
    ]
    judged = deciding(domains(fit.analysis))
    overall = {domain.name: domain.cells for domain in judged if len(judged) == 1}
    own = dict.fromkeys(
        [*settings.covariates, *settings.multiplicative_covariates, *fit.analysis.studies[0].extras]
    )
    columns += [
        (name, [_distinct(row.extras[name] for row in rows) for rows in studies.values()])
        for name in own
        if name not in ("arm", "measure", "follow_up", *overall)
    ]
    columns = [(name, cells) for name, cells in columns if any(cells)][: MOST_COLUMNS - len(overall)]
    for name, cells in overall.items():
        typed = dict(zip((row.id for row in fit.analysis.studies), cells, strict=True))
        columns.append((name, [_distinct(typed[row.id] for row in rows) for rows in studies.values()]))
    headings, texts = zip(*columns, strict=True)
    return pd.DataFrame(zip(*texts, strict=True), columns=list(headings))


def included_caption(fit: Fit) -> str:
    design = _common_design(fit)
    caption = "The included studies." + f" Design: {design.lower()}." * bool(design)
    if names := " or ".join(f"“{domain.name}”" for domain in deciding(domains(fit.analysis))):
        caption += f" A study counts as at high risk of bias if it was so judged in {names}."
    return caption


def excluded(fit: Fit, reasons: Mapping[str, str]) -> pd.DataFrame:
    """In the table's order."""
    gone = set(fit.settings.exclude)
    names = [name for name in check(fit.analysis.data).ids if name in gone]
    return pd.DataFrame({"Study": names, "Reason": [reasons.get(name, NO_REASON) for name in names]})


def _common_design(fit: Fit) -> str:
    """Empty unless all have one, which then needs no column."""
    designs = set(map(_design, fit.model.studies))
    return designs.pop() if len(designs) == 1 else ""


def _design(row: Study) -> str:
    traits = {
        "randomised": row.randomised and row.traits.has_control,
        "clustered": row.treatment.clusters > 0 or row.control.clusters > 0,
        "crossover": row.crossover,
    }
    return ", ".join([row.traits.label, *(name for name, has in traits.items() if has)])


def _people(rows: Sequence[Study]) -> str:
    counted = people(rows)
    return "/".join(f"{n:,}" if n else "–" for n in (counted.treated, counted.controls)) * bool(counted.count)


def _distinct(values: Iterable[object]) -> str:
    texts = (as_level(value) for value in values if isinstance(value, float | str) and value != "")
    return "; ".join(dict.fromkeys(texts))
