"""The report's summary of findings, and its tables of included and excluded studies."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import pandas as pd

from metadid_core.model import regression
from metadid_core.results import Fit, model_i_squared, per_study, risk_of_bias
from metadid_core.studies import Comparison, by_study, check
from pages.export.document import CERTAINTY, NO_REASON
from pages.findings.finding import OutcomeFinding

MOST_COLUMNS = 7  # on a page
CAPTION = (
    "Summary of findings. Heterogeneity is the SD of true effects between studies, in the unit of the effect. "
    "“Conclusion” says whether the conclusion that was tested holds, and in how many of the sensitivity analyses."
)


def included(fit: Fit) -> pd.DataFrame:
    """Tabulate the characteristics of the included studies, with one row for each.

    If there are too many columns, the overall risk of bias and the covariates are kept first.
    """
    settings, studies = fit.settings, by_study(fit.analysis.studies)

    def column(read: Callable[[Comparison], object]) -> list[str]:
        return [_distinct(map(read, rows)) for rows in studies.values()]

    columns = [
        ("Study", list(studies)),
        ("Design", [] if _common_design(fit) else column(_design)),
        ("People treated\N{NO-BREAK SPACE}/ control", [_people(rows) for rows in studies.values()]),
        ("Arms", column(lambda row: row.arm)),
        ("Measures", column(lambda row: row.measure)),
        ("Follow-up (weeks)", column(lambda row: row.follow_up)),
    ]
    judged = risk_of_bias.deciding_domains(risk_of_bias.domains(fit.analysis))
    overall = {domain.name: domain.cells for domain in judged if len(judged) == 1}
    own = [*settings.covariates, *settings.multiplicative_covariates, *fit.analysis.studies[0].extras]
    for name in dict.fromkeys(own):
        if name not in ("arm", "measure", "follow_up", *overall):
            columns.append((name, [_distinct(row.extras[name] for row in rows) for rows in studies.values()]))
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
    if names := " or ".join(
        f"“{domain.name}”" for domain in risk_of_bias.deciding_domains(risk_of_bias.domains(fit.analysis))
    ):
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


def _design(row: Comparison) -> str:
    """Describe a row's design, including whether it is randomised, clustered or a crossover."""
    traits = {
        "randomised": row.randomised and row.traits.has_control,
        "clustered": row.treatment.clusters > 0 or row.control.clusters > 0,
        "crossover": row.crossover,
    }
    return ", ".join([row.traits.label, *(name for name, has in traits.items() if has)])


def _people(rows: Sequence[Comparison]) -> str:
    """Format a study's numbers of treated and control participants, as in "32/30"."""
    counted = per_study.count_participants(rows)
    return "/".join(f"{n:,}" if n else "–" for n in (counted.treated, counted.controls)) * bool(counted.count)


def _distinct(values: Iterable[object]) -> str:
    """Join the distinct, non-empty values with semicolons."""
    texts = (regression.as_level(value) for value in values if isinstance(value, float | str) and value != "")
    return "; ".join(dict.fromkeys(texts))


def findings_table(findings: Sequence[OutcomeFinding]) -> pd.DataFrame:
    """Build the report's summary of findings, with one row for each outcome."""
    levels = {finding.fit.units.level_name for finding in findings if finding.fit}
    interval = levels.pop() if len(levels) == 1 else ""
    rows = [[f"{f.studies:,} ({f.people})", *_results(f, name_level=not interval)] for f in findings]
    headings = ["Studies (people)", f"Effect ({interval or 'interval'})", "Heterogeneity", "I²", "Conclusion"]
    table = pd.DataFrame(rows, columns=headings)
    table.insert(0, "Outcome", [f.name + (f" ({f.fit.units.name})" if f.fit else "") for f in findings])
    return table.assign(Certainty=[CERTAINTY if finding.fit else "" for finding in findings])


def _results(finding: OutcomeFinding, name_level: bool) -> list[str]:
    """Return an outcome's cells for the effect, heterogeneity, I² and conclusion."""
    if not (fit := finding.fit):
        return ["–", "–", "–", "Not analysed"]
    units, share = fit.units, model_i_squared(fit)
    tau = units.for_spread().center(fit.heterogeneity)
    effect = units.brief(fit.estimate()) + f", {units.level_name}" * name_level
    return [effect, tau, per_study.percent(share.value) if share else "–", _conclusion(finding)]


def _conclusion(finding: OutcomeFinding) -> str:
    """Say whether the stated conclusion holds in the main analysis, and in how many alternatives."""
    if not (finding.claim and (found := finding.robustness())):
        return "None stated beforehand"
    some = f"in {found.holding:,} of {found.tried:,} alternatives"
    return f"{'Holds' if finding.claim.holds else 'Does not hold'} in the main analysis; holds {some}"
